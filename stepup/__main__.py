from stepup.cli import main

main()
