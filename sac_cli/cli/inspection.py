"""The flags of sac-train that print something and train nothing."""

from sac_cli.config.files import dump_yaml
from sac_cli.config.references import looked_up, references_in
from sac_cli.config.schema import flatten, nest
from sac_cli.errors import UsageError
from sac_cli.hydra_app.command_line import CommandLine, complete, let_hydra_answer
from sac_cli.hydra_app.grid import grid
from sac_cli.hydra_app.layers import compose_job
from sac_cli.hydra_app.overrides import as_text, single_values, split
from sac_cli.hydra_app.project import shipped


def answer_at_once(arguments: list[str]) -> bool:
    """Those that need no config. Returns whether there was one."""
    if "--version" in arguments:
        from importlib.metadata import version

        print(f"sac-cli {version('sac-cli')}, Hydra {version('hydra-core')}")
    elif "--hydra-help" in arguments:
        let_hydra_answer(shipped(), ["--hydra-help"])
    elif {"-sc", "--shell-completion"} & set(arguments):
        complete(arguments)
    else:
        return False
    return True


def show_config(line: CommandLine) -> int:
    flags, project = line.flags, line.project
    texts = split(grid(line.job_texts, project)[0]) if flags.multirun else line.job_texts
    job = compose_job(single_values({k: v for k, v in texts.items() if k != "jobs"}), project)
    settings = job.config.to_stored()
    if flags.resolve:
        settings["env"]["kwargs"] = looked_up(job.config.env.kwargs)
    elif references_in(job.written):
        settings = nest(flatten(settings) | job.written)
    if flags.cfg == "job" and not flags.package:
        print(dump_yaml(settings), end="")
        return 0
    if flags.info and flags.cfg:
        raise UsageError("--info and --cfg each print something else. Keep one.")
    if flags.cfg == "hydra" and flags.resolve:  # Hydra's directories read the job's settings.
        flags.cfg, flags.package = "all", flags.package or "hydra"
    asked = ["--info", flags.info] if flags.info else ["--cfg", flags.cfg]
    asked += ["--resolve"] * flags.resolve + ["--package", flags.package] * bool(flags.package)
    values = [f"++{key}={as_text('', value)}" for key, value in flatten(settings).items()]
    values = [value for value in values if not value.startswith("++algo=")]
    choices = [*job.composed.hydra["overrides"]["task"], f"algo={job.config.algo}"]
    let_hydra_answer(project, [*project.overrides, *choices, *values, *asked])
    return 0
