import re
import shlex
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sac_cli import UsageError
from sac_cli.cli.train import HELP
from sac_cli.config import listing
from sac_cli.config.files import dump_yaml, read_yaml
from sac_cli.config.references import each_text, escape, looked_up
from sac_cli.config.schema import KEYS
from sac_cli.hydra_app.layers import compose
from sac_cli.hydra_app.overrides import as_text, single_values, split
from sac_cli.reports.labels import changes, repeat_command
from sac_cli.storage.directory import RunDirectory
from tests.helpers import ROOT, grid


def typed(line):
    return compose(single_values(split(shlex.split(line))))


def from_file(content, line=""):
    Path("my.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return typed(f"config=my.yaml {line}")


def test_the_base_defaults_are_the_papers():
    config = typed("env=HumanoidStandup-v5 algo=sac_v1")
    assert (config.algo, config.networks.hidden, config.batch_size) == ("sac_v1", (256, 256), 256)
    assert (config.lr, config.gamma, config.tau, config.buffer_size) == (3e-4, 0.99, 0.005, 10**6)
    assert (config.alpha.learned, config.alpha.value, config.alpha.entropy_per_action) == (
        True,
        1,
        -1,
    )
    assert (config.total_steps, config.warmup_steps) == (100_000, 1000)


def test_later_wins_and_group_choices_too():
    assert typed("env=Pendulum").networks.hidden == (64, 64)
    assert typed("env=Pendulum networks=paper").networks.hidden == (256, 256)
    assert typed("networks.hidden=[400,300] networks=large").networks.hidden == (400, 300)
    file = "networks: {hidden: [5]}\nalpha: 0.7\nlr: 0.5\n"
    assert (from_file(file).networks.hidden, from_file(file).alpha.value) == ((5,), 0.7)
    config = from_file(file, "networks=large alpha=learned")
    assert (config.networks.hidden, config.alpha.value, config.lr) == ((512,) * 3, 1, 0.5)
    assert typed("env.id=HumanoidStandup-v5 algo=sac_v1").lr == 3e-4


@pytest.mark.parametrize(
    ("line", "learned", "value"),
    [("alpha=fixed", False, 0.2), ("alpha=0", False, 0), ("alpha.value=0.5", True, 0.5)],
)
def test_kinds_of_alpha(line, learned, value):
    assert (typed(line).alpha.learned, typed(line).alpha.value) == (learned, value)


@pytest.mark.parametrize(
    "content",
    [
        "env: {id: Hopper-v5}\nalpha: {learned: no, value: 0.2}\ntotal_steps: 1000000\nseed: 10",
        "\ufeffenv: Hopper-v5\r\nalpha: 0.2\r\ntotal_steps: 1e6\r\nseed: 10\r\n",
        "---\nenv.id: Hopper\nalpha: fixed # é\ntotal_steps: 1_000_000\nseed: 10.0\nenv.kwargs:\n",
        "env: Hopper-v5\nalpha: .2\ntotal_steps: ${buffer_size}\nseed: 10",
    ],
)
def test_files_as_people_write_them(content):
    assert from_file(content) == typed("env=Hopper-v5 alpha=0.2 total_steps=1e6 seed=10")


BOMB = "a0: &a0 [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"a{n}: &a{n} [{','.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gama: 0.9", "my.yaml: Unknown setting gama. Did you mean gamma"),
        ("gamma: 0.9\ntau: 0.1\ngamma: 0.8", "line 3: gamma is set twice"),
        ("eval: {every: 1}\neval.every: 2", "eval.every is set twice"),
        ("eval:\n\tevery: 1", "line 2: .*tab"),
        ("gamma: 0,99", "gamma must be .*'0,99'.*without quotes or commas"),
        ("total_steps: 1:30", "total_steps must be"),
        ("buffer_size: 100.000", "ambiguous. Write 100_000"),
        ("networks: [1,024]", "layer widths"),
        ("seed: 010", "seed must be"),
        ("env.kwargs.g: nan", "env.kwargs.g is nan"),
        ("seed: !!bool nope", "not valid YAML"),
        ("seed: !!int [1]", "not valid YAML"),
        ("lr: nan", "lr must be"),
        ("lr: .nan", "lr must be"),
        ("lr:", "lr must be .* empty"),
        ("seed: yes", "seed must be"),
        ("gamma=0.9", "key: value"),
        ("", "holds no settings"),
        ("# gamma: 0.9\n", "holds no settings"),
        ("seed: 1\nalpha:\xa00.2", "line 2: .*no-break space"),
        ("eval:\n\xa0\xa0every: 1", "line 2: .*no-break space"),
        ("alpha: '0.2'", "alpha.* without quotes"),
        ("lr: ${nowhere}", "lr does not resolve"),
        ("lr: !!python/object/apply:os.mkdir [made]", "line 1"),
        ("gamma: 0.9".encode("utf-16"), "Save it as UTF-8"),
        ("#" * 200_000, "100,000 bytes"),
        ("a: " + "[" * 40_000, "20 levels"),
        (BOMB, "10,000 values"),
        ("a: &a [*a]", "10,000 values"),
    ],
    ids=range(29),
)
def test_bad_files_are_refused_quickly_by_their_cause(content, message):
    typed("")
    began = time.monotonic()
    with pytest.raises(UsageError, match=message):
        from_file(content)
    assert time.monotonic() - began < 2 and not Path("made").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learning_rate=1", "Did you mean lr"),
        ("episodes=3", "Did you mean eval.episodes"),
        ("normalize.rewards=true", "Did you mean normalise.rewards"),
        ("critic.bins=51", "needs normalise.rewards=true"),
        ("algo=sac_plus critic.bins=1", "critic.bins must be a whole number, 2 or more"),
        ("eval=3", "eval is a section"),
        ("gamma=0,99", "add -m"),
        ("--gamma 0.9", "key=value"),
        ("gamma=1.5", "gamma must be a number from 0 to 1"),
        ("eval.every=5.000", "ambiguous"),
        ("env.kwargs.goal=[1,nan]", "Give it a number"),
        ("tau=0", "tau must be"),
        ("lr=nan", "lr must be"),
        ("total_steps=2.5", "whole number"),
        ("batch_size=500 buffer_size=100", "batch_size=500 is larger than buffer_size=100"),
        ("alpha=-1", "alpha.value must be"),
        ("alpha=auto", "The choices are fixed, learned, or a number"),
        ("alpha.value=0", "alpha=0"),
        ("algo=sac_v3", "There is no algo=sac_v3"),
        ("networks.hidden=[64,", "Cannot read the value"),
        ("networks.hidden=[]", "layer widths"),
        ("env=pendulum-v1", "Did you mean Pendulum-v1"),
        ("env=robot.py", "robot.py:ClassName"),
        ("config=absent.yaml", "Cannot read absent.yaml"),
    ],
)
def test_bad_arguments_are_refused_by_their_cause(line, message):
    with pytest.raises(UsageError, match=message):
        typed(line)


def test_looked_up_need_no_plus_and_no_quotes():
    Path("a, b.xml").touch()
    line = "env.kwargs.g=2.5 +env.kwargs.on=true env.kwargs.a.b=[1,2] 'env.kwargs.f=a, b.xml'"
    assert typed(line).env.kwargs == {"g": 2.5, "on": True, "a": {"b": [1, 2]}, "f": "a, b.xml"}


words = st.text(st.sampled_from("aé1e.,:=/\\'\" []{}()$#~-_")) | st.sampled_from(
    ["${lr}", "\\${x", "1e6", "no", "None", "(1,2)"]
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 10**9) | st.floats(allow_nan=False) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=4,
)


@given(values)
def test_any_value_survives_a_saved_file_and_a_printed_command(value):
    Path("data.yaml").write_text(dump_yaml({"key": value}), "utf-8")
    assert read_yaml(Path("data.yaml")) == {"key": value}
    kwargs = typed(
        shlex.quote(f"env.kwargs.key={as_text('', each_text(value, escape))}")
    ).env.kwargs
    assert looked_up(kwargs) == {"key": value}


@pytest.mark.parametrize("line", ["", "alpha=0.2 algo=sac_v2 networks=paper", "alpha.value=0.1"])
@pytest.mark.parametrize("env", ["Pendulum-v1", "MountainCarContinuous-v0"])
def test_the_repeat_command_gives_the_same_config(env, line):
    config = typed(f"env={env} env.kwargs.name=a-b {line} seed=4")
    assert typed(repeat_command(config, [4]).removeprefix("sac-train")) == config


def test_a_grid_is_every_combination_once():
    configs = grid(split(["alpha=0.2,fixed,learned", "networks=[4,4],small", "seed=range(2)"]))
    assert [(c.alpha.learned, c.networks.hidden[0], c.seed) for c in configs] == [
        (learned, width, seed) for learned in (False, True) for width in (4, 64) for seed in (0, 1)
    ]


@pytest.mark.parametrize(("old", "new"), [("sac_v2", "sac_plus"), ("sac_plus", "sac_v1")])
def test_another_algorithm_replaces_the_one_that_a_runs_config_spells_out(old, new):
    run, chosen = RunDirectory(Path()), "env=Ant-v5 lr=0.004 gamma=0.9"
    run.write_config(typed(f"{chosen} algo={old}"))
    assert typed(f"config=config.yaml algo={new}") == typed(f"{chosen} algo={new}")


def test_every_key_has_a_comment_and_is_documented():
    for path in (ROOT / "configs").rglob("*.yaml"):
        for line in path.read_text().splitlines():
            assert not re.match(r" *(?!env:)\w+: [^#]+$", line), f"{path.name}: {line}"
    assert listing.table() in (ROOT / "docs" / "configuration.md").read_text()
    assert all(f"\n  {key}=" in HELP for key in KEYS) and max(map(len, HELP.splitlines())) <= 80


@pytest.mark.parametrize(
    ("typed", "critics"),
    [
        ({}, (256, 256)),
        ({"lr_decay.to": None}, (256, 256)),
        ({"networks": "small"}, None),
        ({"networks": [9], "critic.hidden": [256, 256]}, (256, 256)),
    ],
)
def test_networks_sizes_a_recipes_critics_too_and_the_label_repeats_that(typed, critics):
    config = compose({"algo": "sac_plus"} | typed)
    assert config.critic.hidden == critics and compose(changes(config)) == config
    Path("run.yaml").write_text(dump_yaml(config.to_stored()))
    assert compose({"config": "run.yaml"}) == config
