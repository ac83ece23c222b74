package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/debitonce/debitonce/bench/internal/load"
	"github.com/debitonce/debitonce/bench/internal/usage"
	"github.com/debitonce/debitonce/ledger"
)

// timeCommand runs cmd to its end, as n operations.
func (t *trial) timeCommand(cmd *exec.Cmd, n int) (r result, err error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	before, start := t.meter.cpu(), time.Now()
	if err := cmd.Start(); err != nil {
		return r, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	// The peak is polled because the one that wait reports starts at this process's own.
	poll := time.NewTicker(20 * time.Millisecond)
	defer poll.Stop()
	for profile := t.meter.Profile; ; {
		select {
		case <-poll.C:
			r.Memory = max(r.Memory, usage.PeakMemory(cmd.Process.Pid))
			if profile != "" && time.Since(start) > t.length {
				err, profile = collectProfile(cmd.Process.Pid, profile), ""
			}
		case failure := <-ended:
			if failure != nil {
				return r, fmt.Errorf("%w: %.2000s", failure, &complaints)
			}
			r.Elapsed, r.CPU = time.Since(start), t.meter.cpuSince(before)
			r.CPU[0] = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			r.Timed, r.Tally[load.Done] = int64(n), int64(n)
			r.Note = fmt.Sprintf("%d in %.1f s", n, r.Elapsed.Seconds())
			return r, err
		}
	}
}

func importing(rows func(size) int) side {
	return onBooks(work{legs: 1}, func(t *trial) (result, error) {
		path, n := filepath.Join(t.lab.dir, "bills.csv"), rows(t.lab.size)
		if err := writeBills(path, n, t.lab.size); err != nil {
			return result{}, err
		}
		return t.timeCommand(t.debitonce("import", "transfers", path), n)
	})
}

func writeBills(path string, n int, s size) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, from := bufio.NewWriter(file), newSources(1, s.Payers)[0]
	fmt.Fprintln(out, "id,from,to,amount")
	for range n {
		p := toOneBiller(from)
		fmt.Fprintf(out, "%s,%s,%s,%d.%02d\n", p.id, p.from, p.to, p.amount/100, p.amount%100)
	}
	return cmp.Or(out.Flush(), file.Sync(), file.Close())
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

var exporting = onBooks(work{reads: &longStatements}, func(t *trial) (result, error) {
	const framing = 3 // The heading, and the opening and closing balances.
	var lines lineCounter
	cmd := t.debitonce("export", "--account", biller)
	cmd.Stdout = &lines
	r, err := t.timeCommand(cmd, t.lab.size.ManyEntries)
	return r, cmp.Or(err, same("lines", int64(lines), r.Timed+framing))
})

// verifying is timed for each transfer. The command fails if the books are wrong.
func verifying(data *dataset) side {
	return onBooks(work{reads: data}, func(t *trial) (result, error) { return t.timeOverJournal(t.debitonce("verify")) })
}

// reporting is timed like verifying, on the wide books.
func reporting(name string) side {
	return onBooks(work{reads: &wideBooks}, func(t *trial) (result, error) {
		var midway int64 // Most accounts have moved since then, so their balances must come from the journal.
		if err := t.db.GetContext(t.ctx, &midway, `SELECT (min(booked_at) + max(booked_at)) / 2 FROM debitonce_accounts WHERE booked_at > 0`); err != nil {
			return result{}, err
		}
		args, leastLines := []string{"export"}, t.lab.size.Huge
		switch name {
		case "balances":
			args, leastLines = []string{"report", name, "--at", time.UnixMicro(midway).UTC().Format(time.RFC3339Nano)}, t.lab.size.ManyAccounts
		case "totals":
			args, leastLines = []string{"report", name}, t.lab.size.ManyAccounts/2
		}
		var lines lineCounter
		cmd := t.debitonce(args...)
		cmd.Stdout = &lines
		r, err := t.timeOverJournal(cmd)
		if err == nil && int(lines) < leastLines {
			err = fmt.Errorf("the report has %d lines, and should have at least %d", lines, leastLines)
		}
		return r, err
	})
}

func (t *trial) timeOverJournal(cmd *exec.Cmd) (result, error) {
	var transfers int
	if err := t.db.GetContext(t.ctx, &transfers, countLegs); err != nil {
		return result{}, err
	}
	return t.timeCommand(cmd, transfers)
}

// storing measures how much tables and indexes grow with each transfer, with no vacuum or reindex after.
var storing = onBooks(work{legs: 1}, func(t *trial) (r result, err error) {
	before, err := storedBytes(t.ctx, t.db)
	if err != nil {
		return r, err
	}
	books := ledger.New(t.db, ledger.Config{})
	defer books.Close()
	n := t.lab.size.Stored
	if err := payMany(t.ctx, books, t.lab.size, n, toOneBiller); err != nil {
		return r, err
	}
	after, err := storedBytes(t.ctx, t.db)
	r.Tally[load.Done], r.BytesEach = int64(n), (after-before)/int64(n)
	r.Note = fmt.Sprintf("%d bytes a transfer", r.BytesEach)
	return r, err
})
