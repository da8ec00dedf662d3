"""Search, training and projection over HTTP, each beside its peers."""

from benchmarks import search, serving, training
from benchmarks.harness import machine, print_table


def main() -> None:
    print(machine(), "\n")
    print("geometric mean {:.2f}, lowest {:.2f}\n".format(*search.run()))
    training.run()
    print_table(serving.measure())


if __name__ == "__main__":
    main()
