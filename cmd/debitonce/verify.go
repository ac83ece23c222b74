package main

import (
	"context"
	"fmt"

	"github.com/debitonce/debitonce/ledger"
)

type verifyCommand struct{}

// Run keeps status 1 for wrong books, so that a monitor can tell them from a database that is down.
func (verifyCommand) Run(ctx context.Context, a *app) error {
	db, err := a.openExistingDB(ctx)
	if err != nil {
		return exitError{status: 2, err: err}
	}
	books := ledger.New(db, ledger.Config{Logger: a.log})
	defer books.Close()
	report, err := books.Verify(ctx)
	if err != nil {
		return exitError{status: 2, err: err}
	}
	checked := fmt.Sprintf("Checked accounts: %d, entries: %d, holds: %d, refunded transfers: %d.",
		report.Accounts, report.Entries, report.Holds, report.Refunded)
	if report.OK() {
		fmt.Fprintln(a.stdout, "The books are right.", checked)
		return nil
	}
	for _, fault := range report.Faults {
		fmt.Fprintln(a.stdout, fault)
	}
	if unlisted := report.FaultCount - int64(len(report.Faults)); unlisted > 0 {
		fmt.Fprintf(a.stdout, "and %d more\n", unlisted)
	}
	fmt.Fprintf(a.stdout, "The books are WRONG. Faults: %d. %s\n", report.FaultCount, checked)
	return exitError{status: 1}
}
