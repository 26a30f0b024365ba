from hypernext.cli import main

main()
