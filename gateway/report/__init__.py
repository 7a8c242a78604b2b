"""`kinegate report`: one self-contained HTML page for each wearer."""
