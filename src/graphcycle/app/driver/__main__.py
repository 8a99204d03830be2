"""Where a driver begins, as `FOLDER RUN`."""

import gc
import sys
from pathlib import Path

if __name__ == "__main__":
    # Imports make many objects and no garbage, so looking for some would only cost time.
    gc.disable()
    from graphcycle.app.driver.driving import Driver
    from graphcycle.app.project import project_at

    gc.freeze()
    gc.enable()
    # A job starts dozens of short programs, and after each it would wait this long for a busy neighbour.
    sys.setswitchinterval(0.0005)
    Driver(project_at(Path.cwd(), Path(sys.argv[1])), sys.argv[2]).drive()
