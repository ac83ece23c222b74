package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/debitonce/debitonce/middleware"
)

func printRequests(out io.Writer, records []middleware.Record, asJSON bool) error {
	if asJSON {
		lines := json.NewEncoder(out)
		for _, record := range records {
			if err := lines.Encode(record); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGE\tKEY\tOPERATION\tCALLER\tREQUEST\tSTATUS\tOUTCOME")
	for _, r := range records {
		status := "-"
		if r.Status != 0 {
			status = strconv.Itoa(r.Status)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", r.Age.Round(time.Second),
			requestCell(r.Key), requestCell(r.Operation), requestCell(r.Caller), requestCell(r.Target), status, r.Outcome)
	}
	for _, r := range records {
		for _, decision := range r.Resolutions {
			fmt.Fprintf(table, "%s marked %s by %s: %s\n", decision.At.Format(time.RFC3339), decision.Outcome, requestCell(decision.By), requestCell(decision.Reason))
		}
	}
	return table.Flush()
}

// requestCell quotes text that would otherwise break the table or steer the terminal. Clients choose keys.
func requestCell(text string) string {
	switch quoted := strconv.Quote(text); {
	case text == "":
		return "-"
	case quoted[1:len(quoted)-1] != text:
		return quoted
	}
	return text
}
