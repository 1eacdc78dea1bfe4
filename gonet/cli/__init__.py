"""The `gonet` command. Each subcommand is a module with `add_arguments` and `run`.

They import the library only inside `run`, so that `--help` does not wait for NumPy.
"""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import FrameType
from typing import NoReturn

from gonet import __version__
from gonet.errors import GonetError

COMMANDS = ("train", "eval", "prepare", "check", "show", "export", "gtp", "analyze", "match", "selfplay")


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    args = _parse(sys.argv[1:] if arguments is None else list(arguments))
    log, messages = logging.getLogger("gonet"), logging.StreamHandler()
    log.addHandler(messages)
    log.setLevel(logging.INFO)
    usual = signal.signal(signal.SIGTERM, _exit_cleanly)
    try:
        args.run(args)
    except GonetError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        return _fail(f"out of memory ({error}): use a smaller network, or free some")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGTERM, usual)
        log.removeHandler(messages)
    return 0


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="gonet", description="Train AlphaGo's policy and value networks from game records.")
    parser.add_argument("--version", action="version", version=f"gonet {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"gonet.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    if arguments and arguments[0] in COMMANDS:  # only a parser without subcommands lets paths follow options
        return commands.choices[arguments[0]].parse_intermixed_args(arguments[1:])
    return parser.parse_args(arguments or ["--help"])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"gonet: {message}; see {self.prog} --help\n")


def _fail(message: str) -> int:
    print("gonet:", *message.splitlines(), file=sys.stderr)
    return 1


def _exit_cleanly(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)  # which, unlike the default, runs every clean-up on the way out
