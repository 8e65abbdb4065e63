"""usage: python -m opweave (SCRIPT | -m MODULE | -c COMMAND) [ARGUMENT ...]

Runs a Python program in which `import onnxruntime` resolves to opweave,
as it does in every Python process that the program starts.
"""

import os
import subprocess
import sys

from ._install import SHIM


def _interpreter_options(argument_count: int) -> list[str]:
    """What stood between `python` and `-m opweave`."""
    *options, last = sys.orig_argv[1:-argument_count]
    if not last.startswith("-"):
        last = options.pop()
    # The -m may end a cluster, as in `-um opweave`.
    cluster = last.partition("m")[0]
    return options if cluster == "-" else [*options, cluster]


def _main() -> None:
    arguments = sys.argv[1:]
    if not arguments:
        sys.exit(__doc__)
    if arguments[0] in ("-h", "--help"):
        print(__doc__, end="")
        return
    if sys.flags.ignore_environment:
        sys.exit("python -m opweave works through PYTHONPATH, which -E and -I ignore")

    # A fresh interpreter gives the program the `__main__`, path and tracebacks that it always has.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(SHIM), os.getenv("PYTHONPATH")]))
    command = [sys.executable, *_interpreter_options(len(arguments)), *arguments]
    if os.name == "posix":
        os.execv(sys.executable, command)
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    _main()
