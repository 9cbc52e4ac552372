import sys

from lake_app.cli import main

sys.exit(main())
