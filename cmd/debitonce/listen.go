package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/net/netutil"
)

const (
	// lastCall is how long a stopping server still takes requests on open connections.
	lastCall = 500 * time.Millisecond
	// ballastBytes spaces out garbage collections while the live heap is small. Unlike a
	// higher GOGC it does not multiply a large heap, and it is never touched, so never resident.
	ballastBytes = 24 << 20
)

// listenFlags are embedded by each command that serves HTTP.
type listenFlags struct {
	Listen         string        `default:"${listen=127.0.0.1:8080}" placeholder:"ADDR" help:"The address to listen on. Default: ${default}."`
	MaxConnections int           `default:"10000" help:"The most connections open at once. Further ones wait."`
	DrainTimeout   time.Duration `default:"30s" help:"How long running requests get to finish after SIGTERM."`
	TLSCert        string        `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Serve HTTPS with this PEM certificate chain."`
	TLSKey         string        `name:"tls-key" and:"tls" placeholder:"FILE" help:"The certificate's PEM key."`
}

// newServer returns a server that no slow client can hold for long.
func (a *app) newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      90 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          zap.NewStdLog(a.log),
	}
}

// serve listens, prints "<what> at <URL>", and returns once ctx has ended and
// the running requests have finished. Call it when all else is ready.
func (a *app) serve(ctx context.Context, flags listenFlags, what string, server *http.Server) error {
	listener, url, err := flags.listen(ctx)
	if err != nil {
		return err
	}
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)

	drain := prepareDrain(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	a.log.Info("listening", zap.String("url", url), zap.String("version", buildVersion()))
	fmt.Fprintf(a.stdout, "%s at %s\n", what, url)
	select {
	case err = <-failed:
	case <-ctx.Done():
		a.log.Info("stopping once the running requests have finished")
		err = listener.Close()
		<-failed
	}
	return errors.Join(err, drain(flags.DrainTimeout))
}

func (f listenFlags) listen(ctx context.Context) (listener net.Listener, url string, err error) {
	// An empty address would mean every interface.
	if _, _, err := net.SplitHostPort(f.Listen); err != nil {
		return nil, "", fmt.Errorf("--listen is %q, and must be HOST:PORT, such as 127.0.0.1:8080", f.Listen)
	}
	if f.MaxConnections < 1 {
		return nil, "", errors.New("--max-connections must be at least 1")
	}
	var certificate tls.Certificate
	if f.TLSCert != "" {
		if certificate, err = tls.LoadX509KeyPair(f.TLSCert, f.TLSKey); err != nil {
			return nil, "", fmt.Errorf("read --tls-cert and --tls-key: %w", err)
		}
	}
	if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", f.Listen); err != nil {
		return nil, "", fmt.Errorf("%w (choose another address with --listen)", err)
	}
	listener = netutil.LimitListener(listener, f.MaxConnections)
	if f.TLSCert == "" {
		return listener, "http://" + listener.Addr().String(), nil
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
}

// prepareDrain returns the function that stops server once its listener is closed.
// Shutdown alone would hang up on a request that is just arriving, so busy
// connections first get an answer that tells them to leave.
func prepareDrain(server *http.Server) func(timeout time.Duration) error {
	var (
		stopping atomic.Bool
		open     atomic.Int64
	)
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stopping.Load() {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			open.Add(1)
		case http.StateClosed, http.StateHijacked:
			open.Add(-1)
		default:
		}
	}
	return func(timeout time.Duration) error {
		stopping.Store(true)
		for start := time.Now(); open.Load() > 0 && time.Since(start) < lastCall; {
			time.Sleep(5 * time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			return errors.Join(fmt.Errorf("requests still running after %s were cut off", timeout), server.Close())
		}
		return nil
	}
}
