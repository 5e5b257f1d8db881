from punctum.cli import main

main()
