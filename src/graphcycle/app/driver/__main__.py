"""Where a driver begins, as `FOLDER RUN`, or as a spare (see `driver_launch`)."""

import gc
import sys
from pathlib import Path

if __name__ == "__main__":
    # Imports make many objects and no garbage, so looking for some would only cost time.
    gc.disable()
    from graphcycle.app.driver.driving import Driver
    from graphcycle.app.driver_launch import run_of
    from graphcycle.app.project import project_at

    gc.freeze()
    gc.enable()
    if run_id := run_of(*sys.argv[2:]):
        Driver(project_at(Path.cwd(), Path(sys.argv[1])), run_id).drive()
