"""Runs the suites in `bench/suites/`. Each is a module with a doc string and a function `run()`."""

import argparse
import importlib
import pkgutil
from pathlib import Path


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / "suites")])]
    suites = {name: importlib.import_module(f"bench.suites.{name}") for name in names}
    listing = "".join(f"\n  {name:12} {str(suite.__doc__).splitlines()[0]}" for name, suite in suites.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench", epilog=f"suites:{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all of them by default")
    chosen = parser.parse_args().suites or names
    if unknown := [name for name in chosen if name not in suites]:
        parser.error(f"no suite is called {unknown[0]}; there are {', '.join(names)}")
    for name in chosen:
        print(f"## {name}\n", flush=True)
        suites[name].run()


main()
