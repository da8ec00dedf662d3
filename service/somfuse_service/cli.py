"""The `somfuse` command. Each subcommand imports what it needs when it runs, so that --help is quick."""

import argparse
import gc
import sys

from somfuse.errors import SomfuseError
from somfuse_service.commands.arguments import add_commands

# Modules and parsed rows are no garbage. At the usual pace, looking through them takes a fifth of the time.
YOUNG_OBJECTS = 50_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="somfuse", description="Ensembles of self-organising maps, fused into one.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    serve = commands.add_parser("serve", help="migrate the database, serve the API and run jobs")
    serve.add_argument("--host", default="127.0.0.1", help="default %(default)s; any other address needs keys")
    serve.add_argument("--port", type=int, default=8000, help="default %(default)s")
    serve.add_argument("--no-worker", action="store_true", help="leave jobs to `somfuse worker` processes")
    serve.set_defaults(run=_serve)

    worker = commands.add_parser("worker", help="run jobs only")
    worker.set_defaults(run=_work)

    add_commands(commands)

    arguments = parser.parse_args()
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        arguments.run(arguments)
    except SomfuseError as error:
        sys.exit(f"somfuse: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    gc.freeze()  # or Python looks through it all again on its way out


def _serve(arguments: argparse.Namespace) -> None:
    from somfuse_service.processes import serve

    serve(arguments.host, arguments.port, with_worker=not arguments.no_worker)


def _work(arguments: argparse.Namespace) -> None:
    from somfuse_service.processes import work

    work()
