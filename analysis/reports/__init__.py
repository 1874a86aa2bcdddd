"""The named suites' tables and figures. A report takes its suite's `SuiteEntries` and a folder to write."""
