"""Landing drops: from the inbox, from files and buckets, and from Kafka."""
