package admincli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/console"
	"metering.dev/dedup/engine/internal/tokenset"
)

const consoleHelp = `Serve a running meter's console on this machine, until you interrupt the command.
It needs a read token or an admin token.

The command prints an address on 127.0.0.1 and a password. When the browser asks,
enter any user name and that password. The password keeps out other users of this
machine, and is valid only for this run. The meter's token never reaches the
browser, and only the console's pages are served, so nothing can be changed.`

func consoleCommand(connect Connect) *cobra.Command {
	var port uint16
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Serve a meter's console to a browser on this machine",
		Long:    consoleHelp,
		Example: "  dedup console\n  dedup console --port 8081",
		Args:    cobra.NoArgs,
		RunE:    run(connect, tokenset.Read, new(outputFormat), func(s session) error { return s.serveConsole(port) }),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `PORT`, instead of any free one")
	addTimeoutFlag(cmd, shortTimeout)
	return cmd
}

func (s session) serveConsole(port uint16) error {
	ctx := s.cmd.Context()
	// This finds a wrong address or token now, with the usual retries and messages. The console needs the same role.
	for _, err := range s.meter.Client.Errors(ctx, client.Filter{ID: 1}) {
		if err != nil {
			return err
		}
	}
	password := rand.Text()
	proxy, err := consoleProxy(s.meter.Client)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return fmt.Errorf("%w: choose another --port", err)
	}
	defer listener.Close()
	err = s.out.lines("Console:  http://"+listener.Addr().String()+console.Path, "Password: "+password)
	if err != nil {
		return err
	}
	s.out.note("Sign in with any user name. Press Ctrl-C to stop.")
	server := &http.Server{Handler: guardConsole(password, proxy), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	err = server.Serve(listener)
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// guardConsole lets only this user's browser through, and only to the console. It asks for a password
// and sets no cookie, because a browser sends a cookie to every port of 127.0.0.1.
func guardConsole(password string, next http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, offered, _ := r.BasicAuth()
		host := (&url.URL{Host: r.Host}).Hostname()
		switch clean := path.Clean(r.URL.Path); {
		case host != "127.0.0.1" && host != "localhost":
			// Any site can make its own name resolve to this machine.
			http.Error(w, "Open the address that the command printed.", http.StatusMisdirectedRequest)
		case subtle.ConstantTimeCompare([]byte(strings.TrimSpace(offered)), []byte(password)) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="the password that the command printed"`)
			http.Error(w, "Enter any user name, and the password that the command printed.", http.StatusUnauthorized)
		case clean == "/":
			http.Redirect(w, r, console.Path, http.StatusSeeOther)
		case clean == console.Path || strings.HasPrefix(clean, console.Path+"/"):
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = clean, ""
			next.ServeHTTP(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
}

// consoleProxy passes requests on to the meter, with its token in place of the browser's credentials.
func consoleProxy(meter client.Client) (http.Handler, error) {
	target, err := url.Parse(meter.URL)
	if err != nil {
		return nil, err
	}
	return &httputil.ReverseProxy{
		Transport: cmp.Or(meter.HTTP, http.DefaultClient).Transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Cookie")
			r.Out.Header.Del("Authorization")
			if meter.Token != "" {
				r.Out.Header.Set("Authorization", "Bearer "+meter.Token)
			}
		},
		ModifyResponse: func(r *http.Response) error {
			// The meter's own page would ask for a token, which this proxy does not take.
			if r.StatusCode == http.StatusUnauthorized || r.StatusCode == http.StatusForbidden {
				return errors.New("it no longer accepts the token, so run the command again")
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "The meter did not send the page: "+err.Error(), http.StatusBadGateway)
		},
		// The browser shows every failure.
		ErrorLog: log.New(io.Discard, "", 0),
	}, nil
}
