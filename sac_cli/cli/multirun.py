"""sac-train -m, and how a sweep ends."""

from contextlib import suppress

from sac_cli.cli.console import out, plain, show_command, show_error
from sac_cli.cli.sweep_view import watch
from sac_cli.config.files import dump_yaml
from sac_cli.errors import DiskFull, RunError, UsageError
from sac_cli.hydra_app.command_line import CommandLine
from sac_cli.hydra_app.overrides import command
from sac_cli.hydra_app.trust import permission
from sac_cli.sweeps.slurm import LeftRunning
from sac_cli.sweeps.sweep import Sweep


def sweep(line: CommandLine) -> int:
    work = Sweep(line.job_texts, line.project, watch)
    if line.flags.cfg:
        print("---\n".join(dump_yaml(config.to_stored()) for config in work.configs()), end="")
        return 0
    try:
        work.run()
    except LeftRunning:
        show_command("The jobs go on in Slurm. Pick the sweep up again with:", _again(work, line))
        return 128 + (work.stop.signal or 0)
    except DiskFull as error:
        show_error(str(error))
        if work.directory.marking():
            show_command("Carry on with:", _again(work, line))
        return 1
    except RunError as error:  # What the jobs did is still worth showing.
        show_error(str(error))
        return _conclude(work, line) or 1
    except KeyboardInterrupt:
        if not work.stop():  # It had not begun.
            raise
    return _conclude(work, line)


def _conclude(work: Sweep, line: CommandLine) -> int:
    from sac_cli.cli.ranking_view import show_ranking
    from sac_cli.reports.ranking import rank  # SciPy is slow to load, so not before the jobs.
    from sac_cli.reports.results import find_results

    path = work.directory.path
    if not work.directory.marking():  # It was stopped before it had any job.
        return 128 + (work.stop.signal or 0) if work.stop.signal else 1
    results = find_results([path])
    ranking = rank(results)
    show_ranking(ranking)
    out.print()
    show_command("Plots and a page:", command("sac-report", {"runs": path}))
    unfinished = [result for result in results if result.status != "finished"]
    if work.is_search:
        show_command("Continue the search with:", _again(work, line))
        if ranking.groups:
            winner = ranking.groups[0]
            arguments = {"checkpoint": winner.best_run.path} | permission([winner.config])
            show_command(
                "Score the winner's best run, or give it to sac-export:",
                command("sac-eval", arguments),
            )
            show_command("The winner's command:", winner.command)
    elif unfinished:
        out.print(
            plain(f"{len(unfinished)} of {len(results)} jobs did not finish."), style="bold red"
        )
        show_command("Carry on with:", _again(work, line))
    if work.stop.signal:
        return 128 + work.stop.signal
    if work.is_search:  # Trials interrupted on an earlier day are not this command's failure.
        unfinished = [result for result in unfinished if result.path.absolute() in work.attempted]
    return 1 if unfinished else 0


def _again(work: Sweep, line: CommandLine) -> str:
    """The command that carries the sweep on."""
    path, texts = work.directory.path, line.texts
    if work.is_search:
        return command("sac-train", texts | {"out": path}, ["-m", *line.folder_flags])
    # What chooses the launcher, which files may do too.
    kept = ("hydra/launcher", "hydra.launcher", "hydra.searchpath", "hydra.job")
    again = {key: text for key, text in texts.items() if key.startswith(kept)}
    if line.folder_flags and "experiment" in texts:
        again["experiment"] = texts["experiment"]
    configs = []
    for job in work.directory.jobs():
        with suppress(UsageError):
            configs.append(job.read_config())
    again |= permission(configs)
    return command(
        "sac-train",
        {"resume": path} | again | (texts if "resume" in texts else {}),
        line.folder_flags,
    )
