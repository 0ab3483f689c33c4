"""The command line, files, Kafka service and review page of topowatch."""
