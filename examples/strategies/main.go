// Command strategies sells the same stock in each of the well-known ways, on a
// real PostgreSQL and Redis, and prints what each did. The ways teach and serve
// as baselines; only the last is part of debitonce. See docs/strategies.md.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
)

// trial is one way's sale. Each process that takes part gets a copy.
type trial struct {
	DB, Redis              string
	Way, Run               string
	Stock, Buyers, Clients int
	Processes, Process     int
	// Kill has the first process die in mid-sale.
	Kill bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	var err error
	if job := os.Getenv(jobVariable); job != "" {
		err = serveBuyers(ctx, job)
	} else {
		err = compare(ctx, os.Args[1:], os.Stdout)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "strategies:", err)
		os.Exit(1)
	}
}

func parse(args []string) (t trial, chosen []way, err error) {
	flags := flag.NewFlagSet("strategies", flag.ExitOnError)
	flags.StringVar(&t.DB, "db", "", "URL of a scratch PostgreSQL database (default $DEBITONCE_TEST_POSTGRES)")
	flags.StringVar(&t.Redis, "redis", "", "URL of a Redis (default $DEBITONCE_TEST_REDIS)")
	flags.IntVar(&t.Stock, "stock", 500, "units on sale")
	flags.IntVar(&t.Buyers, "buyers", 2000, "buyers, each of whom may have one unit and clicks twice")
	flags.IntVar(&t.Clients, "clients", 64, "requests at once, over all processes")
	flags.IntVar(&t.Processes, "processes", 1, "1 or 2")
	flags.BoolVar(&t.Kill, "kill", false, "kill one process in mid-sale, then restart it and send its buyers again")
	only := flags.String("only", "", "the ways to run, separated by commas (default all)")
	_ = flags.Parse(args) // It exits on an error.
	t.DB, t.Redis = cmp.Or(t.DB, os.Getenv("DEBITONCE_TEST_POSTGRES")), cmp.Or(t.Redis, os.Getenv("DEBITONCE_TEST_REDIS"))
	switch {
	case t.DB == "" || t.Redis == "":
		return t, nil, errors.New("give --db and --redis, or have private servers started: go run ./internal/testenv/withservers go run ./examples/strategies")
	case t.Processes != 1 && t.Processes != 2:
		return t, nil, errors.New("--processes must be 1 or 2")
	case t.Stock < 1 || t.Buyers < 1 || t.Clients < t.Processes:
		return t, nil, errors.New("--stock and --buyers must be positive, and --clients at least --processes")
	case *only == "":
		return t, ways, nil
	}
	for name := range strings.SplitSeq(*only, ",") {
		w, err := wayNamed(strings.TrimSpace(name))
		if err != nil {
			return t, nil, err
		}
		chosen = append(chosen, w)
	}
	return t, chosen, nil
}

func wayNamed(name string) (way, error) {
	i := slices.IndexFunc(ways, func(w way) bool { return w.name == name })
	if i < 0 {
		return way{}, fmt.Errorf("there is no way %q; docs/strategies.md lists them", name)
	}
	return ways[i], nil
}

func compare(ctx context.Context, args []string, out io.Writer) error {
	t, chosen, err := parse(args)
	if err != nil {
		return err
	}
	const row = "%-18s %7v %11v %9v %9v %14v %11v\n"
	fmt.Fprintf(out, row, "way", "orders", "stock left", "oversold", "stranded", "repeat buyers", "requests/s")
	for _, w := range chosen {
		t.Way, t.Run = w.name, "strategies-"+rand.Text()[:8]
		r, err := measure(ctx, t, w)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		oversold, stranded := max(r.orders-t.Stock, 0), max(t.Stock-r.orders-max(r.left, 0), 0)
		fmt.Fprintf(out, row, w.name, r.orders, r.left, oversold, stranded, r.repeatBuyers, int(float64(clicks*t.Buyers)/r.took.Seconds()))
	}
	return nil
}
