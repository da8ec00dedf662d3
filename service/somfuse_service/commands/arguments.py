"""The arguments of the two commands. Their work is imported only when they run, so that --help is quick."""

import argparse
from importlib import import_module
from pathlib import Path

_FILE = "a table in any format that the service reads, or - for standard input; several are stacked"
_READING = {
    "delimiter": "the character between cells, or tab, space, comma or semicolon",
    "decimal": "the decimal mark: . or ,",
    "encoding": "such as shift_jis; UTF-8, UTF-16 and Windows-1252 need none",
    "header": "the row that names the columns, from 1, or 0 for none",
    "footer": "how many of the last rows are not data; 0 keeps them all",
    "sheet": "a workbook's sheet, by name or number",
    "dates": "dmy or mdy, for a date such as 01/02/2024",
    "compensate": "false leaves out an FCS file's spillover matrix",
}


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    train = _command(commands, "train", "make a map from a file, and print its groups and the verdict")
    train.add_argument("files", nargs="+", type=Path, metavar="FILE", help=_FILE)
    train.add_argument("-o", "--output", type=Path, metavar="MAP", help=".json, .cod or .onnx; default FILE.map.json")
    train.add_argument("--plot", type=Path, metavar="IMAGE", help="draw the clusters, as .png or .svg")
    train.add_argument("--report", type=Path, metavar="PAGE", help="write a printable report, as .html")
    train.add_argument("--start-from", type=Path, metavar="MAP", help="keep this map's picture and cluster numbers")
    # An option of the spec is stored under its path there.
    spec = train.add_argument_group("the spec")
    spec.add_argument("--spec", metavar="JSON", help="any options of a train job, or a file of them; flags override it")
    spec.add_argument("--feature", dest="spec.columns.features", action="append", metavar="COLUMN", help="repeatable")
    spec.add_argument("--ignore", dest="spec.columns.ignore", action="append", metavar="COLUMN", help="repeatable")
    spec.add_argument("--label", dest="spec.columns.label", metavar="COLUMN", help="the column of known classes")
    spec.add_argument("--target", dest="spec.columns.target", metavar="COLUMN", help="a number to predict")
    spec.add_argument("--time", dest="spec.columns.time", metavar="COLUMN", help="what orders a time series")
    spec.add_argument("--series", dest="spec.columns.series", metavar="COLUMN", help="what tells several series apart")
    spec.add_argument("--window", dest="spec.preprocess.window", metavar="N", help="consecutive rows to average over")
    spec.add_argument("--scale", dest="spec.preprocess.scale", metavar="NAME", help="such as robust or none")
    spec.add_argument("--algorithm", dest="spec.map.algorithm", metavar="NAME", help="such as som, visom or gng")
    spec.add_argument("--rows", dest="spec.map.rows", metavar="N", help="rows of units")
    spec.add_argument("--cols", dest="spec.map.cols", metavar="N", help="columns of units")
    spec.add_argument("--members", dest="spec.ensemble.size", metavar="N", help="the ensemble's size")
    spec.add_argument("--fusion", dest="spec.fusion.method", metavar="NAME", help="such as consensus or voronoi")
    spec.add_argument("--seed", dest="spec.seed", metavar="N", help="the same seed gives the same map")
    _add_reading(train)

    project = _command(commands, "project", "write a file's rows with their results on a map")
    project.add_argument("map", type=Path, metavar="MAP", help="a map as .json or .cod")
    project.add_argument("files", nargs="+", type=Path, metavar="FILE", help=_FILE)
    project.add_argument("-o", "--output", type=Path, help=".csv or .parquet; default CSV on standard output")
    project.add_argument(
        "--include",
        default="cluster",
        metavar="LIST",
        help="any of cluster,label,target,anomaly,confidence,fine,residuals,imputed; default %(default)s",
    )
    clusters = project.add_mutually_exclusive_group()
    clusters.add_argument(
        "--clusters", type=int, metavar="K", help="how many; by default those of the default clustering"
    )
    clusters.add_argument("--clustering", metavar="NAME", help="auto, suggested, or one that was named in the service")
    project.add_argument(
        "--false-alarm-rate", type=float, metavar="SHARE", help="of normal rows that anomaly flags; default 0.01"
    )
    project.add_argument("--coverage", type=float, metavar="SHARE", help="of a target's intervals; default 0.9")
    _add_reading(project)


def _command(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, purpose: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
    parser.set_defaults(run=lambda arguments: import_module(f"somfuse_service.commands.{name}").run(arguments))
    return parser


def _add_reading(parser: argparse.ArgumentParser) -> None:
    reading = parser.add_argument_group("reading the file, where it is ambiguous")
    for name, meaning in _READING.items():
        reading.add_argument(f"--{name}", help=meaning)
    reading.add_argument("--missing", action="append", metavar="VALUE", help="a missing-value code; repeatable")
    reading.add_argument("--text", action="append", metavar="COLUMN", help="a column to leave as text; repeatable")
