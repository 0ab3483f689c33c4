"""`topowatch train`: fit a switch classifier, from logged history or from simulations of a grid file."""

from topowatch.training.settings import TrainingSettings as Settings


def run(settings: Settings) -> None:
    from topowatch.training.run import train

    train(settings)
