import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from sac_cli import load_policy
from tests.helpers import (
    BIN,
    ROOT,
    assert_same_run,
    paste,
    quick_arguments,
    quick_train,
    rows,
    sh,
    start,
    toy,
    wait_for,
)


@pytest.mark.draws
def test_a_run_leaves_its_directory_and_ends_with_the_command_to_paste():
    stdout = sh("sac-train", *quick_arguments()).stdout
    (run,) = Path("outputs/Pendulum-v1").iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\w{4}", run.name)
    assert [path.name for path in Path().iterdir()] == ["outputs"]
    files = "config.yaml metrics.csv eval.csv summary.json train.log curves.png checkpoints/best"
    assert all(list(run.glob(f"{name}*")) for name in files.split())
    assert rows(run / "metrics.csv")[0]["q_loss"] == ""
    assert "Backend:   fused" in stdout and "\x1b" not in stdout
    assert "over 10 episodes" in paste(stdout.splitlines()[-1]).stdout

    sh("sac-train", f"config={run}/config.yaml", "out=again")
    assert_same_run(run, "again")
    assert "already holds a run" in sh("sac-train", "out=again", status=2).stderr


def on_a_terminal(*command, columns):
    ours, theirs = pytest.importorskip("pty", exc_type=ImportError).openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": str(columns)}
    process = start(*command, stdout=theirs, env=env)
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    assert process.wait() == 0
    return screen.decode()


def test_a_narrow_terminal_still_tells_a_sweeps_jobs_apart():
    grid = "-m", "networks.activation=relu,tanh", "alpha=0.1,0.2,0.3"
    screen = on_a_terminal("sac-train", *quick_arguments(), *grid, columns=80)
    last_table = re.findall(r"(\d)  (\S+ \S+) +\S*finished", screen)[-6:]
    values = [f"{alpha} {name}" for name in ("relu", "tanh") for alpha in (0.1, 0.2, 0.3)]
    assert last_table == list(zip("012345", values, strict=True))
    assert "Settings: alpha, networks.activation" in screen


def test_on_a_terminal_figures_that_do_not_exist_yet_are_dashes():
    screen = on_a_terminal("sac-train", *quick_arguments(), columns=100)
    assert re.search(r"0%  – left  – steps/s.*\nreturn –  length –  α –", screen)
    assert re.search(r"100% .*\nreturn -[\d,.]+  length 200.0  α 0\.\d+", screen)


@pytest.mark.parametrize("command", ["train", "evaluate", "report", "export"])
def test_help_teaches_without_loading_anything_slow(command):
    script = f"import sac_cli.cli.{command} as command; command.main()"
    arguments = [sys.executable, "-X", "importtime", "-c", script, "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Examples\n  sac-" in result.stdout
    assert not re.search(r"\| +(numpy|hydra|torch|gymnasium)$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("sac-train gama=0.9", "Did you mean gamma?"),
        ("sac-train env=CartPole-v1 alpha.target_entropy=1", "out of reach"),
        ("sac-train env=Hopper-v3", "Try env=Hopper-v5"),
        ("sac-train env=absent:Env-v0", "no module absent"),
        ("sac-train env=Hopper-v5 env.kwargs.mass=2", "'mass'"),
        ("sac-train device=cuda:99", "device=cpu"),
        ("sac-train resume=absent", "no run in absent"),
        ("sac-train jobs=2", "Add -m"),
        ("sac-train gamma=0,99 -m", "gamma=99. No job was started"),
        ("sac-train -m env=Pendulum-v1,CartPole-v1 alpha.target_entropy=-1", "out of reach"),
        ("sac-train -m hydra.run.dir=x", "out=DIR"),
        ("sac-eval", "needs checkpoint="),
        ("sac-eval checkpoint=absent", "no checkpoint at absent"),
        ("sac-eval checkpoint=absent episode=2", "Did you mean episodes?"),
        ("sac-report runs=.", "no runs below"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(line, remedy):
    result = sh(*line.split(), status=2)
    assert remedy in result.stderr and result.stderr.count("\n") == 1 and not result.stdout
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("module", "line", "extra"),
    [
        ("mujoco", "sac-train env=Hopper-v5", "mujoco"),
        ("Box2D", "sac-train env=BipedalWalker-v3", "box2d"),
        ("onnx", "sac-export checkpoint=RUN", "export"),
        ("imageio_ffmpeg", "sac-eval checkpoint=RUN video=a.gif", "video"),
        ("hydra_plugins", "sac-train -m search=sac", "optuna"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(trained, module, line, extra):
    program, *arguments = line.replace("RUN", str(trained)).split()
    command = entry_points(group="console_scripts")[program].module
    script = f"import sys; sys.modules[{module!r}] = None; from {command} import main; main()"
    result = sh("python", "-c", script, *arguments, status=2)
    assert re.search(rf"pip install .*\[{extra}\]", result.stderr)


def test_paths_need_no_quoting_in_any_command(tmp_path):
    name = "my runs, é=[1] ${x}"
    home = {"env": os.environ | dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))}
    home["env"]["XDG_CACHE_HOME"] = str(Path.home() / ".cache")
    Path(f"{name}.yaml").write_text("seed: 3\n")
    sh("sac-train", *quick_arguments(), f"config=~/{name}.yaml", f"out=~/{name}", **home)
    sh("sac-train", f"resume={name}", "total_steps=510")
    sh("sac-train", "-m", *quick_arguments(), f"init={name}", f"out={name} tuned")
    sh("sac-eval", f"checkpoint=~/{name}", "episodes=1", **home)
    sh("sac-export", f"checkpoint={name}", f"out={name}.onnx")
    report = sh("sac-report", f"runs=[{name},{name} tuned]", f"out={name} page", "json=true")
    assert len(json.loads(report.stdout)) == 2
    assert Path(f"{name}.onnx").exists() and Path(f"{name} page/report.html").exists()


def evaluate(checkpoint, *arguments):
    return json.loads(sh("sac-eval", f"checkpoint={checkpoint}", "json=true", *arguments).stdout)


def test_episode_k_resets_with_seed_plus_k(trained):
    result, policy, env = (
        evaluate(trained, "episodes=2", "seed=7"),
        load_policy(trained),
        gym.make("Pendulum-v1"),
    )
    observation, total = env.reset(seed=8)[0], 0
    for _ in range(200):
        observation, reward, *_ = env.step(policy(observation))
        total += reward
    first, second = result["returns"]
    assert second == pytest.approx(total)
    assert result["return_mean"] == pytest.approx((first + second) / 2)
    assert result["return_std"] == pytest.approx(abs(first - second) / 2)
    sampled = [evaluate(trained, "episodes=2", "seed=7", "deterministic=false") for _ in range(2)]
    assert sampled[0] == sampled[1] != result


def test_evaluation_keeps_the_saved_arguments_and_can_change_them():
    quick_train(toy("Chatty"), out="run", **{"env.kwargs.gain": 0.1})
    saved = evaluate("run", f"env={toy('Chatty')}")
    assert saved["success_rate"] is not None
    assert saved == evaluate("run", f"env={toy('Chatty')}", "env.kwargs.gain=0.1")
    changed = evaluate("run", f"env={toy('Chatty')}", "env.max_episode_steps=2")
    assert changed["length_mean"] == 2
    assert "does not fit" in sh("sac-eval", "checkpoint=run", "env=Pendulum-v1", status=2).stderr


needs_egl = pytest.mark.skipif(sys.platform != "linux", reason="MuJoCo needs a display here")


@pytest.mark.parametrize(
    ("env", "file"),
    [("Pendulum-v1", "a.gif"), pytest.param("Reacher-v5", "a b.mp4", marks=needs_egl)],
)
def test_video_needs_no_display(env, file):
    quick_train(env, out="run", total_steps=100, **{"env.max_episode_steps": 10})
    headless = {k: v for k, v in os.environ.items() if "DISPLAY" not in k}
    sh("sac-eval", "checkpoint=run", "episodes=1", f"video={file}", env=headless)
    details, *frames = imageio_ffmpeg.read_frames(file)
    assert len(set(frames)) >= 5
    assert len(Image.frombytes("RGB", details["size"], frames[0]).getcolors(10**6)) > 5


@needs_egl
def test_the_camera_follows_a_robot_that_runs_away():
    Path("far.py").write_text(
        "from gymnasium.envs.mujoco.hopper_v5 import HopperEnv\n"
        "class Leaper(HopperEnv):\n"
        "    def step(self, action):\n"
        "        self.data.qpos[0] += 3\n"
        "        return super().step(action)\n"
    )
    quick_train("far.py:Leaper", out="run", total_steps=20, **{"env.max_episode_steps": 4})
    result = sh("sac-eval", "checkpoint=run", "env=far.py:Leaper", "episodes=1", "video=a.gif")
    *_, last = imageio_ffmpeg.read_frames("a.gif")
    red, green = (np.frombuffer(last, np.uint8)[channel::3].astype(int) for channel in (0, 1))
    assert (red > green + 20).sum() > 500  # The robot is brown, and its world green and grey.
    assert "palette" not in result.stderr  # The chatter of ffmpeg.


def test_render_draws_the_pendulum_in_a_window(trained):
    """On a virtual screen, which Xvfb keeps in a file."""
    if not shutil.which("Xvfb") and not (sys.platform == "linux" and "CI" in os.environ):
        pytest.skip("needs Xvfb on PATH")
    options = "-displayfd", "1", "-screen", "0", "640x640x24", "-fbdir", ".", "-nolisten", "tcp"
    with subprocess.Popen(["Xvfb", *options], stdout=subprocess.PIPE, text=True) as screen:
        env = os.environ | {
            "DISPLAY": f":{screen.stdout.readline().strip()}",
            "SDL_VIDEODRIVER": "x11",
        }

        def pendulum_is_visible():
            pixels = np.fromfile("Xvfb_screen0", np.uint8)[-640 * 640 * 4 :].reshape(-1, 4)
            return (pixels[:, :3] == (77, 77, 204)).all(axis=1).sum() > 1000

        try:
            assert not pendulum_is_visible()
            process = start(
                "sac-eval", f"checkpoint={trained}", "render=true", "episodes=1", env=env
            )
            wait_for(pendulum_is_visible, seconds=60)
            assert "Return" in process.communicate()[0]
        finally:
            screen.terminate()


@pytest.mark.posix
def test_the_guide_runs_as_written():
    shutil.copytree(ROOT / "examples", "examples")
    guide = (ROOT / "docs" / "own-environment.md").read_text("utf-8").partition("\n## What an")[0]
    env = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    output = ""
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", guide, re.DOTALL):
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        output += subprocess.run(command, env=env, check=True, text=True, stdout=-1).stdout
    assert int(re.search(r"Success rate: (\d+)%", output)[1]) >= 80
    from_python, from_onnx = map(float, re.findall(r"force: (\S+)", output))
    assert from_python < 0 and from_onnx == pytest.approx(from_python, abs=0.01)


@pytest.mark.parametrize("env", ["Hopper-v5", "robot.py:HopperEnv"])
def test_mujoco_leaves_no_log_in_the_working_directory(env):
    """It would, for a warning about the model, which comes while the environment is being made."""
    Path("robot.py").write_text("from gymnasium.envs.mujoco.hopper_v5 import HopperEnv")
    model = Path(find_spec("gymnasium").origin).parent / "envs/mujoco/assets/hopper.xml"
    dated = model.read_text().replace("<compiler ", '<compiler settotalmass="15" ')
    Path("dated.xml").write_text(dated)
    settings = quick_arguments(total_steps=20)
    sh("sac-train", f"env={env}", "env.kwargs.xml_file=./dated.xml", *settings, "out=run")
    assert {path.name for path in Path().iterdir()} == {"robot.py", "dated.xml", "run"}
