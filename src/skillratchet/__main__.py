from skillratchet.cli import main

raise SystemExit(main())
