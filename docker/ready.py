"""The serving images' health check: fails unless the service is ready."""

import os
import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(os.environ.get("HYPERNEXT_PORT") or 8000), timeout=4)
connection.request("GET", "/readyz")
sys.exit(connection.getresponse().status != 200)
