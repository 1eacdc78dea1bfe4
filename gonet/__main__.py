from gonet.cli import main

raise SystemExit(main())
