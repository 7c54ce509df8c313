from spanwatch.cli import main

main()
