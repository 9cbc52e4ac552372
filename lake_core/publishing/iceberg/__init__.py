"""Iceberg tables that mirror the manifests."""
