"""Hydra's tutorial and its common patterns, each as someone who knows them would try it."""

import json
import os
import shlex
import textwrap
from pathlib import Path

import pytest
import yaml

from sac_cli import UsageError
from sac_cli.hydra_app.command_line import read_command_line
from sac_cli.hydra_app.grid import grid
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import single_values, split
from tests.helpers import assert_same_run, quick_arguments, quick_train, sh, summary, toy

GLOBAL = "# @package _global_\n"
QUICK = quick_arguments(total_steps=20)


def write(**files):
    """`a__b` is conf/a/b.yaml."""
    for name, text in files.items():
        path = Path("conf", *name.split("__")).with_suffix(".yaml")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())


def jobs(line):
    command = read_command_line(["--config-dir=conf"] * Path("conf").is_dir() + shlex.split(line))
    batch = grid(command.job_texts, command.project)
    return [compose(single_values(split(job)), command.project) for job in batch]


def one(line=""):
    (config,) = jobs(line)
    return config


def test_overriding_adding_and_removing():
    write(config="gamma: 0.5\nlr: 0.5\nenv.kwargs: {g: 3, other: 1}")
    config = one("++gamma=0.7 +env.kwargs.new=2 ~env.kwargs.other tau=0.1 tau=0.2 +seed=4 ~lr")
    assert (config.gamma, config.tau, config.seed, config.lr) == (0.7, 0.2, 4, 3e-4)
    assert config.env.kwargs == {"g": 3, "new": 2}
    assert (one("gamma=0.9 ~gamma").gamma, one("~gamma gamma=0.9").gamma) == (0.99, 0.9)


@pytest.mark.parametrize(
    "flags",
    ["--config-path conf", "-cp conf -cn config", "--config-dir=conf --config-name config.yaml"],
)
def test_a_primary_config_of_ones_own(flags):
    write(config="gamma: 0.5")
    command = read_command_line(flags.split())
    assert compose({}, command.project).gamma == 0.5


@pytest.mark.parametrize("prefix", ["", "file://"])
def test_the_search_path_typed_and_in_a_file(prefix):
    for name in ("networks/tiny.yaml", "env/mine.yaml"):
        Path("more", name).parent.mkdir(parents=True)
    Path("more/networks/tiny.yaml").write_text("hidden: [3]", "utf-8-sig")
    Path("more/env/mine.yaml").write_text("id: Hopper-v5\nmax_episode_steps: 9")
    entry = f"{prefix}{Path('more').absolute().as_posix()}"
    typed = one(f"hydra.searchpath=[{entry}] networks=tiny env=mine")
    assert (typed.networks.hidden, typed.env.id, typed.env.max_episode_steps) == (
        (3,),
        "Hopper-v5",
        9,
    )
    write(config=f"defaults: [networks: tiny, _self_]\nhydra.searchpath: ['{entry}']")
    assert one("env=mine") == typed


@pytest.mark.parametrize(
    ("order", "width"), [("networks: small, _self_", 5), ("_self_, networks: small", 64)]
)
def test_self_says_where_a_file_stands(order, width):
    write(config=f"defaults: [{order}]\nnetworks.hidden: [5]")
    assert one().networks.hidden[0] == width
    assert one("networks=large").networks.hidden[0] == 512  # What is typed wins.


@pytest.mark.parametrize("choice", ["experiment=b", "+experiment=b", "++experiment=b"])
def test_an_experiment_extends_another_and_overrides_groups(choice):
    write(
        config="gamma: 0.1\ntau: 0.1\nlr: 0.1",
        networks__tiny="defaults: [small]\nactivation: elu",
        experiment__a=GLOBAL
        + "defaults: [override /networks: large, override /env: Hopper-v4]\ngamma: 0.2\ntau: 0.2",
        experiment__b=GLOBAL
        + "defaults: [a, _self_, override /networks: tiny, override /algo: sac_plus]\n"
        + "tau: 0.3\nalpha: 0.05",
    )
    config = one(choice)
    assert (config.lr, config.gamma, config.tau, config.alpha.value) == (0.1, 0.2, 0.3, 0.05)
    assert (config.networks.hidden, config.networks.activation) == ((64, 64), "elu")
    assert (config.env.id, config.total_steps, config.critic.bins) == ("Hopper-v4", 10**6, 64)
    other = one(f"{choice} networks=paper algo=sac_v2 env=Pendulum-v1 alpha=learned")
    assert (other.networks.activation, other.critic.bins, other.total_steps) == (
        "relu",
        None,
        15_000,
    )
    assert other.alpha.learned and other.tau == 0.3


def test_an_experiment_overrides_the_shorthands_of_the_primary_config():
    choices = "env: Hopper-v5", "algo: sac_plus", "networks: large", "alpha: 0.05"
    write(
        config="env: Pendulum-v1\nalgo: sac_v2\nnetworks: small\nalpha: 0.1",
        experiment__1=GLOBAL + f"defaults: [{', '.join(f'override /{c}' for c in choices)}]",
        env__tuned=GLOBAL
        + "defaults: [override /networks: large]\nenv: Ant-v5\nalgo: sac_plus\nlr: 0.5",
    )
    plain, changed = one("experiment=null"), one("experiment=1")
    assert (plain.algo, plain.networks.hidden, plain.alpha.value) == ("sac_v2", (64, 64), 0.1)
    assert (changed.env.id, changed.algo, changed.alpha.value) == ("Hopper-v5", "sac_plus", 0.05)
    assert changed.networks.hidden == one("+networks@critic=large").critic.hidden == (512,) * 3
    write(config="seed: 1")
    tuned = one("env=tuned")
    assert (tuned.lr, tuned.networks.hidden[0], tuned.critic.bins) == (0.5, 512, 64)


@pytest.mark.parametrize(
    "line",
    [
        "search=sac hydra.sweeper.storage=foo",
        "search=sac hydra.sweeper.n_trials=0",
        "hydra.launcher.jobs=abc",
        "hydra/launcher=joblib hydra.launcher._target_=no.Such",
        "env.g=1,2",
    ],
)
def test_a_mistake_in_a_sweeps_plugins_leaves_nothing(line):
    result = sh("sac-train", "-m", *line.split(), "out=s", status=2)
    assert result.stderr.count("\n") == 1 and not list(Path().iterdir())


def test_a_seeded_search_goes_on_with_new_trials():
    arguments = (
        "-m",
        *QUICK,
        "search=sac",
        "leaders=0",
        "hydra.sweeper.n_trials=1",
        "hydra.sweeper.sampler.seed=1",
    )
    for _ in range(2):
        sh("sac-train", *arguments, "hydra.sweeper.study_name=null", "out=s")
    assert (
        len({yaml.safe_load(file.read_text())["lr"] for file in Path("s").glob("*/config.yaml")})
        == 2
    )


def test_own_presets_by_their_name_and_by_their_task():
    write(
        env__base=GLOBAL + "gamma: 0.5\ntau: 0.5",
        env__rig=GLOBAL + f"defaults: [base, _self_]\nenv: {toy('Slider')}\ntau: 0.25",
        env__Loose=GLOBAL + "lr: 0.5",
        env__Hopper=GLOBAL + "seed: 5",
        algo__mine=GLOBAL + "algo: sac_plus\nn_step: 3",
    )
    rig = one("env=rig")
    assert (rig.env.id, rig.gamma, rig.tau) == (toy("Slider"), 0.5, 0.25)
    assert (one(f"env={toy('Loose')}").lr, one("env=Hopper-v5").seed) == (0.5, 5)
    mine = one("algo=mine")
    assert (mine.algo, mine.n_step, mine.critic.bins) == ("sac_plus", 3, 64)


def test_own_groups_several_options_of_one_and_a_specialisation():
    write(
        config="defaults: [_self_, {optional tuned: '${env}_${algo}'},"
        " env: Pendulum-v1, algo: sac_v1, plant: light]",
        tuned__Hopper_sac_v2=GLOBAL + "lr: 0.5",
        plant__light="mass: 1",
        plant__heavy="mass: 9",
        extras__fast=GLOBAL + "tau: 0.5",
        extras__near=GLOBAL + "gamma: 0.5",
    )
    mass = "'env.kwargs.g=${plant.mass}'"
    assert [c.env.kwargs["g"] for c in jobs(f"{mass} plant=light,heavy")] == [1, 9]
    assert [c.lr for c in jobs(f"{mass} env=Hopper algo=sac_v1,sac_v2")] == [3e-4, 0.5]
    both = one(f"{mass} +extras=[fast,near]")
    assert (both.tau, both.gamma) == (0.5, 0.5)


def test_interpolation_with_variables_of_ones_own(monkeypatch):
    monkeypatch.setenv("TASK_SEED", "7")
    write(
        config="task: Hopper-v5\nenv: ${task}\nseed: ${oc.decode:${oc.env:TASK_SEED}}\n"
        "buffer_size: ${total_steps}\ntoken: ${oc.env:TASK_SEED}\n"
        "env.kwargs: {key: '${token}', file: '${hydra:runtime.cwd}/a.xml'}"
    )
    config = one()
    assert (config.env.id, config.seed, config.buffer_size) == ("Hopper-v5", 7, 10**6)
    assert config.env.kwargs == {"key": "${oc.env:TASK_SEED}", "file": f"{Path.cwd()}/a.xml"}


def test_sweeps_by_range_choice_glob_experiment_and_parameters():
    write(
        experiment__x_1=GLOBAL + "tau: 0.1",
        experiment__x_2=GLOBAL + "tau: 0.2\nhydra.sweeper.params: {seed: '3,4'}",
    )
    assert [(c.seed, c.gamma) for c in jobs("seed=range(2) gamma=choice(0.5,0.6)")] == [
        (0, 0.5),
        (0, 0.6),
        (1, 0.5),
        (1, 0.6),
    ]
    assert [c.networks.hidden[0] for c in jobs("networks=glob(*,exclude=paper)")] == [512, 64]
    assert [c.env.id[:8] for c in jobs("env=glob(Inv*)")] == ["Inverted"] * 2
    for choice in ("experiment=x_1,x_2", "+experiment=glob(x_*)"):
        assert [(c.tau, c.seed) for c in jobs(choice)] == [(0.1, 0), (0.2, 3), (0.2, 4)]
    assert [c.seed for c in jobs("experiment=x_2 seed=9")] == [9]
    write(config="hydra.sweeper.params: {+experiment: 'x_1', alpha: '0.1,learned'}")
    assert [(c.tau, c.alpha.learned) for c in jobs("")] == [(0.1, False), (0.1, True)]


def test_files_as_people_save_them():
    write(
        experiment__a="\ufeff# Notes\r\n# @package _global_\r\ntotal_steps: 1e6\r\n"
        "env:\r\n  subprocesses: no\r\n"
    )
    assert (one("experiment=a").total_steps, one("experiment=a").env.subprocesses) == (10**6, False)


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("gama: 0.9", "", "a.yaml: Unknown setting gama. Did you mean gamma"),
        ("eval: {evry: 9}", "", "Unknown setting eval.evry. Did you mean eval.every"),
        ("seed: 1", "env.max_steps=5", "Unknown setting env.max_steps"),
        ("seed: 1", "job=2", "Unknown setting job"),
        ("critic.hidden: ${networks.hidden}", "networks.hiden=[3]", "Did you mean networks.hidden"),
        ("seed: ???", "", "seed is ... in your config"),
        ("defaults: [{}]", "", "must be a name"),
        ("grids: 3", "", "grids must be a list"),
        ("hydra: null", "", "hydra is a section"),
        ("seed: 1", "seed=range(1,5,0)", "Cannot sweep"),
        ("gamma: [", "", "a.yaml, line"),
        ("gamma: 7", "", "gamma must be"),
        ("seed: 1", "+gama=1", "Did you mean gamma"),
        ("gamma: ${tau}\ntau: ${gamma}", "", "does not resolve"),
        ("defaults: [absent]", "", "Could not load 'experiment/absent'"),
        ("defaults: [a]", "", "extends itself"),
        ("defaults: [override /networks: tyny]", "", "networks/tyny"),
        ("defaults: oops", "", "must be a list"),
        ("seed: 1", "experiment=temperatur", "Did you mean temperature"),
        ("seed: 1", "~gama", "Did you mean gamma"),
        ("seed: 1", "hydra.run.dri=x", "hydra.run.dri"),
        ("seed: 1", "--config-name absent", "no absent.yaml"),
        ("seed: 1", "--config-dir absent", "no folder"),
    ],
)
def test_a_mistake_gets_one_line(content, line, message):
    write(experiment__a=GLOBAL + content)
    with pytest.raises(UsageError, match=message) as refusal:
        one(f"experiment=a {line}")
    assert "\n" not in str(refusal.value)


def test_the_run_directory_interpolates_and_is_never_overwritten():
    arguments = *QUICK, "seed=3", "hydra.run.dir=my runs/${env.id}_${seed}_${now:%Y}"
    sh("sac-train", *arguments)
    (run,) = Path("my runs").glob("Pendulum-v1_3_2???")
    assert "already holds a run" in sh("sac-train", *arguments, status=2).stderr
    assert summary(run)["steps"] == 20 and not Path("outputs").exists()


def test_a_sweeps_directories_interpolate_and_it_resumes():
    write(config="hydra:\n  mode: MULTIRUN\n  job.config.override_dirname.exclude_keys: [seed]\n")
    quick = dict(argument.split("=") for argument in QUICK)
    write(experiment__a=GLOBAL + "".join(f"{key}: {value}\n" for key, value in quick.items()))
    places = "hydra.sweep.dir=s/${algo}", "hydra.sweep.subdir=${hydra.job.override_dirname}/${seed}"
    arguments = "--config-dir=conf", "experiment=a", "seed=5,6"
    assert "of its own" in sh("sac-train", *arguments, "hydra.sweep.subdir=same", status=2).stderr
    sh("sac-train", *arguments, *places)
    assert "already holds" in sh("sac-train", *arguments, *places, status=2).stderr
    sh("sac-train", "resume=s/sac_v1", "total_steps=30")
    assert [summary(f"s/sac_v1/experiment=a/{seed}")["steps"] for seed in (5, 6)] == [30, 30]


def test_the_working_directory_variables_logging_and_the_hydra_folder():
    Path("probe.py").write_text(
        "import logging, os, gymnasium\n"
        "def make():\n"
        "    logging.getLogger('mine').info('made')\n"
        "    open('seen', 'w').write(os.environ['RANK'])\n"
        "    return gymnasium.make('Pendulum-v1')\n"
    )
    services = "env=probe.py:make", "hydra.job.chdir=true", "+hydra.job.env_set.RANK=r${seed}"
    extra = "hydra/job_logging=default", "hydra.output_subdir=.hydra", "hydra.job.name=train"
    sh("sac-train", *QUICK, *services, *extra, "out=run")
    assert Path("run/seen").read_text() == "r0" and "made" in Path("run/train.log").read_text()
    assert yaml.safe_load(Path("run/.hydra/config.yaml").read_text())["total_steps"] == 20
    assert "total_steps=20" in yaml.safe_load(Path("run/.hydra/overrides.yaml").read_text())
    sh("sac-train", "-m", *QUICK, *services, "seed=4", "out=sweep")
    assert Path("sweep/0/seen").read_text() == "r4"


def test_looking_at_the_config():
    def shown(*flags):
        return sh("sac-train", "buffer_size=${total_steps}", "alpha=0.3", *flags).stdout

    assert yaml.safe_load(shown("--cfg", "job"))["buffer_size"] == "${total_steps}"
    assert yaml.safe_load(shown("--cfg", "job", "--resolve"))["buffer_size"] == 15_000
    assert yaml.safe_load(shown("-c", "job", "-p", "alpha"))["value"] == 0.3
    assert yaml.safe_load(shown("--cfg", "all"))["hydra"]["job"]["name"] == "sac-train"
    assert "SacLauncher" in shown("--info") and "--config-dir" in shown("--hydra-help")
    assert shown("--version").startswith("sac-cli 0.") and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("alpha=0.2 gam", "gamma="),
        ("-m seed=0,1 eval.ep", "eval.episodes="),
        ("exp", "experiment="),
        ("env=Hop", "env=Hopper"),
        ("--config-dir conf networks=t", "networks=tiny"),
    ],
)
def test_shell_completion(line, offered):
    write(networks__tiny="hidden: [3]")
    env = os.environ | {"COMP_LINE": f"sac-train {line}"}
    assert sh("sac-train", "-sc", "query=bash", env=env).stdout.split() == [offered]


def test_train_takes_the_config_of_the_users_own_application(monkeypatch):
    monkeypatch.setenv("NOTE", "not for the files")
    quick = "".join(
        f"  {argument.replace('=', ': ')}\n"
        for argument in quick_arguments()
        if "." not in argument
    )
    write(
        config=f"seed: 3\nsecret: ${{oc.env:NOTE}}\nsac:\n  seed: ${{seed}}\n{quick}"
        "  networks: [16, 16]\n  log: {every: 100}\n"
        f"  env: {{id: '{toy('Slider')}', kwargs: {{note: '${{secret}}'}}}}\n"
    )
    Path("app.py").write_text(
        "import hydra, sac_cli\n"
        "@hydra.main('conf', 'config', version_base='1.3')\n"
        "def main(cfg):\n"
        "    print(sac_cli.train(cfg.sac, eval={'every': 200, 'episodes': 1})['directory'])\n"
        "    assert hydra.compose('config').seed == 3\n"
        "main()\n"
    )
    directory = sh("python", "app.py", "seed=4", "hydra.run.dir=mine").stdout.strip()
    quick_train(toy("Slider"), seed=4, out="alone")
    assert_same_run("alone", "mine")
    assert (
        Path(directory).name == "mine" and "${oc.env:NOTE}" in Path("mine/config.yaml").read_text()
    )


PLUGINS = """
    import json
    from hydra.core.config_store import ConfigStore
    from hydra.core.plugins import Plugins
    from hydra.core.utils import run_job
    from hydra.plugins.launcher import Launcher
    from hydra.plugins.sweeper import Sweeper

    class InTurn(Launcher):
        def __init__(self, log):
            self.log = log
        def setup(self, *, hydra_context, task_function, config):
            self.context, self.task, self.config = hydra_context, task_function, config
        def launch(self, job_overrides, initial_job_idx):
            returns = []
            for number, overrides in enumerate(job_overrides, initial_job_idx):
                config = self.context.config_loader.load_sweep_config(self.config, list(overrides))
                config.hydra.job.id = config.hydra.job.num = number
                print(*overrides, file=open(self.log, "a"))
                places = "hydra.sweep.dir", "hydra.sweep.subdir"
                returns.append(run_job(self.task, config, *places, self.context))
            return returns

    class Halving(Sweeper):
        def setup(self, *, hydra_context, task_function, config):
            self.hydra_context, self.config = hydra_context, config
            given = hydra_context, task_function, config
            self.launcher = Plugins.instance().instantiate_launcher(*given)
        def sweep(self, arguments):
            values = []
            for number, alpha in enumerate((0.4, 0.2)):
                batch = [[*arguments, f"alpha={alpha}"]]
                self.validate_batch_is_legal(batch)
                values += [each.return_value for each in self.launcher.launch(batch, number)]
            json.dump(values, open("swept.json", "w"))

    store = ConfigStore.instance().store
    store("in_turn", {"_target_": f"{__name__}.InTurn", "log": "???"}, "hydra/launcher")
    store("halving", {"_target_": f"{__name__}.Halving"}, "hydra/sweeper")
"""


def test_other_peoples_launchers_and_sweepers():
    Path("site/hydra_plugins").mkdir(parents=True)
    Path("site/hydra_plugins/theirs.py").write_text(textwrap.dedent(PLUGINS))
    env = os.environ | {"PYTHONPATH": "site"}
    launcher = "hydra/launcher=in_turn", "hydra.launcher.log=launched"
    sh("sac-train", "-m", *QUICK, *launcher, "seed=1,2", "out=grid", env=env)
    assert "seed=2" in Path("launched").read_text() and summary("grid/1")["status"] == "finished"
    sh("sac-train", "-m", *QUICK, *launcher, "hydra/sweeper=halving", "out=s", env=env)
    returns = [summary(f"s/{job}")["final_return"] for job in (0, 1)]
    assert json.loads(Path("swept.json").read_text()) == returns
    assert Path("launched").read_text().count("\n") == 4


def test_where_file_names_ignore_case_the_same_files_are_chosen(monkeypatch):
    """As on macOS and Windows. On some disks macOS also puts a ._ file beside each."""
    usual = one("env=Pendulum-v1")
    write(env__pendulum="gamma: 0.5")
    Path("conf/env/._pendulum.yaml").write_bytes(b"\0\5\26\7\xff")

    def is_file(path):
        return any(each.name.lower() == path.name.lower() for each in path.parent.glob("*.*"))

    monkeypatch.setattr(Path, "is_file", is_file)
    assert one("env=Pendulum-v1") == usual
    with pytest.raises(UsageError, match="Did you mean small"):
        one("networks=Small")
    assert "._pendulum" not in read_command_line(["--config-dir=conf"]).project.presets()


def test_jobs_directories_must_differ_in_more_than_case():
    arguments = "-m", *QUICK, "name=trial,Trial", "hydra.sweep.subdir=${name}"
    assert "of its own" in sh("sac-train", *arguments, status=2).stderr
