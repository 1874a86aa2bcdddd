"""The named suites' tables and figures. A report yields each with its name, from a `SuiteEntries`."""
