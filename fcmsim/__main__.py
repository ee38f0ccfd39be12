from fcmsim.cli.main import main

main()
