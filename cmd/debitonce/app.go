package main

import (
	"cmp"
	"io"
	"os/user"
	"regexp"
	"slices"

	"github.com/debitonce/debitonce/sql/store"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// sharedFlags are taken by every command.
type sharedFlags struct {
	DB                   string        `group:"Shared flags:" name:"db" default:"debitonce.db" placeholder:"FILE|URL" help:"A SQLite file or a postgres:// URL. Default: ${default}."`
	Book                 string        `group:"Shared flags:" placeholder:"NAME" help:"A named book, or default. Without it, serve, migrate and verify cover every book, and other commands the default one."`
	Redis                string        `group:"Shared flags:" placeholder:"URL" help:"A redis://, rediss://, redis+cluster:// or redis+sentinel:// URL, to keep repeats off the database."`
	NoMigrate            bool          `group:"Shared flags:" help:"Refuse an out-of-date schema instead of migrating it."`
	RequireVolume        bool          `group:"Shared flags:" help:"Refuse a SQLite file that would be lost with the container. The image sets this."`
	NoPreparedStatements bool          `group:"Shared flags:" help:"Use no named prepared statements, even if no pooler is detected."`
	Operator             string        `group:"Shared flags:" placeholder:"NAME" help:"Who is named in the events of this command's changes. Default: the system's user."`
	LogLevel             zapcore.Level `group:"Shared flags:" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. Default: ${default}."`
}

// app is what every command runs with. Results go to stdout, and the log to stderr.
type app struct {
	sharedFlags
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *zap.Logger
	opened         []io.Closer
	database       store.Server // set by openDB
}

func newApp(flags sharedFlags, stdin io.Reader, stdout, stderr io.Writer) *app {
	format := zap.NewProductionEncoderConfig()
	format.EncodeTime, format.EncodeDuration = zapcore.RFC3339NanoTimeEncoder, zapcore.StringDurationEncoder
	// Not zap.NewProduction, which drops lines under load.
	core := zapcore.NewCore(zapcore.NewJSONEncoder(format), zapcore.Lock(zapcore.AddSync(stderr)), flags.LogLevel)
	return &app{sharedFlags: flags, stdin: stdin, stdout: stdout, stderr: stderr, log: zap.New(core)}
}

// actor has a colon, which no key's name has.
func (a *app) actor() string {
	name := a.Operator
	if self, err := user.Current(); name == "" && err == nil {
		name = self.Username
	}
	return "operator:" + cmp.Or(name, "unknown")
}

// close closes the pools and clients that the command opened.
func (a *app) close() {
	for _, opened := range slices.Backward(a.opened) {
		if err := opened.Close(); err != nil {
			a.log.Warn("closing failed", zap.Error(err))
		}
	}
}

var (
	passwordInURL       = regexp.MustCompile(`(://[^:@\s]*:)\S*@`)
	passwordInParameter = regexp.MustCompile(`(?i)(password=)[^&\s"]*`)
)

// hidePasswords is for messages that may quote the command line.
func hidePasswords(message string) string {
	return passwordInParameter.ReplaceAllString(passwordInURL.ReplaceAllString(message, "${1}xxxxx@"), "${1}xxxxx")
}
