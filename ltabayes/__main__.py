"""`python -m ltabayes`."""

from ltabayes.cli.main import main

raise SystemExit(main())
