"""The live service on Kafka: publisher, intake, watermark, Faust worker and checkpoints."""
