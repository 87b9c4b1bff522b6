"""Filming an environment without a display, or showing it on one."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sac_cli.atomic import rename
from sac_cli.envs.adapter import Adapter
from sac_cli.envs.layers import intercepting_steps
from sac_cli.errors import EnvError, RunError, UsageError, missing_extra

_GIF_FPS = 25  # Viewers slow down a GIF whose frames come much faster.


def _headless() -> bool:
    return sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}


def prepare_window() -> None:
    if not find_spec("pygame"):
        raise missing_extra("render=true", "video")
    if _headless() and "SDL_VIDEODRIVER" not in os.environ:
        raise UsageError("render=true needs a display, and there is none. Use video=FILE instead.")


def _follow_the_robot(env: Any) -> None:
    """Unless a camera was chosen. Gymnasium 1.4's default stays put while the robot runs off."""
    renderer = getattr(env, "mujoco_renderer", None)
    if renderer and getattr(env, "camera_id", None) is None and renderer.camera_id == -1:
        with suppress(KeyError):  # The model has no such camera.
            renderer.camera_id = env.model.camera("track").id


class Film:
    def __init__(self, path: Path) -> None:
        """Make it before the environment, which chooses its graphics as it is imported."""
        if path.suffix.lower() not in (".mp4", ".gif"):
            raise UsageError(f"video={path} must end in .mp4 or .gif.")
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            raise UsageError(f"Cannot write in {path.parent}. Create it, or choose another video=.")
        if path.is_dir():
            raise UsageError(f"{path} is a directory. Choose another video=.")
        if not all(map(find_spec, ("imageio_ffmpeg", "pygame"))):
            raise missing_extra("video=", "video")
        self._path = path.absolute()  # The environment may change the directory.
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        if _headless():
            os.environ.setdefault("MUJOCO_GL", "egl")
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")

    @contextmanager
    def of(self, env: Adapter) -> Iterator[Callable[[], None]]:
        """Gives a function that adds a frame, to be called after each reset and each action.

        If an action takes several steps of the simulator, those between are filmed too. Frames
        stream to ffmpeg, so none are kept.
        """
        from imageio_ffmpeg import write_frames

        env.reset(0)
        _follow_the_robot(env.env.unwrapped)
        try:
            first = env.render()
        except EnvError as error:
            raise EnvError(
                f"{error}\nWithout a display MuJoCo needs EGL: install libegl1 and libgl1-mesa-dri."
                if "mujoco" in sys.modules
                else str(error)
            ) from error.__cause__
        if np.ndim(first) != 3 or np.shape(first)[2] != 3:
            raise UsageError(
                "The environment gives no picture. With render_mode='rgb_array' its render() "
                "must return an array of shape (height, width, 3)."
            )
        fps = env.env.metadata.get("render_fps") or 30
        height, width, _ = np.shape(first)
        options = {"macro_block_size": 1, "output_params": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]}
        if self._path.suffix.lower() == ".gif":
            palette = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
            filters = ["-vf", f"fps={min(fps, _GIF_FPS)},{palette}"]
            options |= {"codec": "gif", "pix_fmt_out": "pal8", "output_params": filters}
        partial = self._path.with_name(f".partial-{os.getpid()}{self._path.suffix}")
        size = width, height
        writer = write_frames(str(partial), size, fps=fps, ffmpeg_log_level="error", **options)
        is_filmed = True  # Whether the simulator's present state has its frame.

        def add_frame() -> None:
            nonlocal is_filmed
            writer.send(np.ascontiguousarray(env.render(), np.uint8))
            is_filmed = True

        def film_and_step(step: Callable[[Any], Any], action: Any) -> Any:
            nonlocal is_filmed
            if not is_filmed:
                add_frame()
            is_filmed = False
            return step(action)

        try:
            writer.send(None)
            with intercepting_steps(env.env.unwrapped, film_and_step):
                yield add_frame
            writer.close()
            self._put_in_place(partial)
        finally:
            writer.close()
            partial.unlink(missing_ok=True)

    def _put_in_place(self, partial: Path) -> None:
        try:
            rename(partial, self._path)
        except OSError as error:
            raise RunError(
                f"Cannot write {self._path}: {error.strerror}. Choose another video=."
            ) from None
