import sys

from topowatch.cli import main

sys.exit(main())
