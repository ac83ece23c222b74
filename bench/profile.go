package main

// This file uses the standard library alone, because -cpuprofile also builds it into the debitonce binary.

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

// profileVariable names the file for a CPU profile. Profiling starts with the
// process, starts afresh on SIGUSR1, and is written on SIGUSR2.
const profileVariable = "BENCH_CPU_PROFILE"

func init() {
	path := os.Getenv(profileVariable)
	if path == "" {
		return
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		if err := recordProfile(path, signals); err != nil {
			fmt.Fprintln(os.Stderr, "write the CPU profile:", err)
		}
	}()
}

func recordProfile(path string, signals <-chan os.Signal) error {
	for {
		var profile bytes.Buffer
		if err := pprof.StartCPUProfile(&profile); err != nil {
			return err
		}
		received := <-signals
		pprof.StopCPUProfile()
		if received == syscall.SIGUSR2 {
			return errors.Join(os.WriteFile(path+".part", profile.Bytes(), 0o644), os.Rename(path+".part", path))
		}
	}
}
