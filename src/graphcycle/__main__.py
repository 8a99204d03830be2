"""Where the command begins. Prompts and scripts poll `status`, so it does not wait for click to load."""

import atexit
import gc
import os
import sys

from graphcycle.errors import Refused


def main() -> None:
    # Looking for garbage on the way out would take an eighth of a quick command's time.
    atexit.register(gc.freeze)
    words = [word for word in sys.argv[2:] if word != "--json"]
    is_plain = len(words) <= 1 and all(map(str.isalnum, words))
    if sys.argv[1:2] == ["status"] and is_plain and sys.platform != "win32":
        sys.exit(_status(words[0] if words else os.environ.get("GRAPHCYCLE_RUN"), "--json" in sys.argv))
    if sys.argv[1:2] in (["run"], ["review"], ["plan"]) and "--help" not in words and sys.platform != "win32":
        from graphcycle.app.driver_launch import with_a_spare

        with with_a_spare():
            _command()
    else:
        _command()


def _command() -> None:
    from graphcycle.cli.main import main as commands

    commands(prog_name="graphcycle")


def _status(run: str | None, as_json: bool) -> int:
    gc.disable()
    from graphcycle.cli import output, runs

    try:
        runs.say_status(run, as_json)
    except Refused as refusal:
        output.say(f"graphcycle: {refusal}", err=True)
        return 2
    except (BrokenPipeError, KeyboardInterrupt):
        # Python would try the pipe again on its way out, and complain.
        os._exit(1)
    return 0


if __name__ == "__main__":
    main()
