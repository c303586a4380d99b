from cleanstage.cli import main

main()
