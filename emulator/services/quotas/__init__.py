"""Tenants' quotas, which the service `holds` applies."""
