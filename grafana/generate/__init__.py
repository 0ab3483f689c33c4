"""The dashboards as code. `python -m grafana.generate` writes them to grafana/dashboards."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from grafana.generate import area, fleet, service

FOLDER = Path(__file__).parents[1] / "dashboards"


def dashboard_files() -> dict[Path, str]:
    boards = {"fleet": fleet.build(), "area": area.build(), "service": service.build()}
    return {
        FOLDER / f"{name}.json": json.dumps(board.build(), cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
        for name, board in boards.items()
    }
