"""Reading files, fitting, evaluating and exporting."""
