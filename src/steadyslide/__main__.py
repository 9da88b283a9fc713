from steadyslide.cli import main

main()
