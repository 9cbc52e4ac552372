import sys

from lake_app.cli import run

sys.exit(run())
