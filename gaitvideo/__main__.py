from gaitvideo.cli import main

main()
