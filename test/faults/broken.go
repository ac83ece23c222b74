package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const module = "github.com/debitonce/debitonce"

// patch replaces text that must occur exactly once in a file of the checkout.
type patch struct{ file, old, new string }

// breakage is a fault put into a build on purpose. It lives in an overlay, so the product has no switch for it.
type breakage struct {
	name    string
	causes  violation
	patches []patch
}

const (
	ledgerSchema = "sql/migrations/postgres/0002_ledger.up.sql"
	transactions = "internal/lib/storage/tx.go"
	writeHead    = "func (d *DB) Write(ctx context.Context, kind *Kind, do func(*Tx) error) error {"
)

var breakages = []breakage{
	{"no unique index", doubleEffect, []patch{
		{ledgerSchema, "PRIMARY KEY (id, line)\n);", "CHECK (true));\nCREATE INDEX ON debitonce_journal (id, line);"},
	}},
	{"no lock on an order", liveTwice, []patch{
		{"sql/migrations/postgres/0008_orders.up.sql", "PRIMARY KEY (order_id, number)\n);", "CHECK (true));\nCREATE INDEX ON debitonce_attempts (order_id, number);"},
	}},
	{"no balance guard", negativeBalance, []patch{
		{"ledger/rules.go", "return a.External || fits(a.Balance, -amount)", "return true || fits(a.Balance, -amount)"},
		{"sql/postgres/payments.sql", "WHERE a.external OR", "WHERE true OR"},
		{ledgerSchema, "(external OR balance >= held - overdraft)", "true"},
	}},
	{"answer before commit", lostSuccess, []patch{
		{transactions, writeHead, writeHead + `
			answer := make(chan error, 2)
			go func() {
				answer <- d.writeLate(ctx, kind, func(tx *Tx) error {
					err := do(tx)
					if err == nil && kind == Batch && tx.Flush() == nil { answer <- nil }
					return err
				})
			}()
			return <-answer
		}
		func (d *DB) writeLate(ctx context.Context, kind *Kind, do func(*Tx) error) error {`},
	}},
}

// catchBreakages fails unless each broken build is caught, and for the right reason.
func catchBreakages(ctx context.Context, o options, dir string) error {
	wanted := o.only
	o.only, o.requests, o.faults = regexp.MustCompile(`COMMIT`), 5_000, 24
	var failures []error
	for _, b := range breakages {
		if !wanted.MatchString(b.name) {
			continue
		}
		fmt.Fprintf(o.log, "\n== %s\n", b.name)
		var err error
		if o.binary, err = build(ctx, dir, b.patches); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		result, err := simulate(ctx, o)
		if found := result.violations[b.causes]; found > 0 {
			fmt.Fprintf(o.log, "== %s: caught, as %s (%d)\n", b.name, b.causes, found)
		} else {
			failures = append(failures, errors.Join(fmt.Errorf("%s: the checker found no %s", b.name, b.causes), err))
		}
	}
	return errors.Join(failures...)
}

func checkout(ctx context.Context) (string, error) {
	out, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// applyPatches returns the new text of each patched file, by its path.
func applyPatches(root string, patches []patch) (map[string]string, error) {
	texts := map[string]string{}
	for _, p := range patches {
		path := filepath.Join(root, p.file)
		if texts[path] == "" {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			texts[path] = string(text)
		}
		if n := strings.Count(texts[path], p.old); n != 1 {
			return nil, fmt.Errorf("the patch no longer applies: %s has %q %d times; update test/faults/broken.go", p.file, p.old, n)
		}
		texts[path] = strings.Replace(texts[path], p.old, p.new, 1)
	}
	return texts, nil
}

// build makes debitonce in dir, and leaves the checkout as it is.
func build(ctx context.Context, dir string, patches []patch) (string, error) {
	root, err := checkout(ctx)
	if err != nil {
		return "", err
	}
	texts, err := applyPatches(root, patches)
	if err != nil {
		return "", err
	}
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(dir, fmt.Sprint("patched-", len(replace)))
		if err := os.WriteFile(replace[path], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "debitonce")
	text, _ := json.Marshal(map[string]map[string]string{"Replace": replace}) // Strings cannot fail.
	if err := os.WriteFile(overlay, text, 0o600); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-overlay", overlay, "-o", binary, "./cmd/debitonce")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build debitonce: %w\n%s", err, out)
	}
	return binary, nil
}
