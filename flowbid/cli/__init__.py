"""The `flowbid` command: a file for each subcommand, which reads its options and prints."""
