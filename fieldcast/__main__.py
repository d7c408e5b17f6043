from fieldcast.cli import main

raise SystemExit(main())
