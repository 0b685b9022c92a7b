from spikesieve.cli import main

raise SystemExit(main())
