"""Conservation laws, fitted in weak form and solved by a shock-capturing scheme."""
