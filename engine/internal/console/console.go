// Package console renders a meter's read-only web pages, for people in support and finance.
// The server mounts them, and checks who may see them.
package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	// This is html/template without its calls of methods by name, which would stop the linker from
	// removing any exported method, and add a third to the program's size.
	template "github.com/DataDog/datadog-agent/pkg/template/html"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/ledger"
	"metering.dev/dedup/engine/record"
)

// The pages' paths.
const (
	Path       = "/console"
	SignInPath = Path + "/sign-in"
	CSVPath    = Path + "/ledger.csv"
	ledgerPath = Path + "/ledger"
	eventPath  = Path + "/event"
	errorsPath = Path + "/errors"
)

// Meter is an [engine.Meter], or a Kafka meter as one of its replicas presents it.
type Meter interface {
	Rule() engine.Rule
	Ledger(ctx context.Context, q ledger.Query) (ledger.Page, error)
	Explain(ctx context.Context, r record.Record) (engine.Explanation, error)
	Errors(ctx context.Context, q engine.ErrorQuery) (entries []engine.ErrorEntry, more bool, err error)
}

// Slot waits until a request may use the memory that a read takes.
type Slot func(context.Context) (release func(), err error)

// Options connect the console to its server. All the functions must be set.
type Options struct {
	// Name is the meter's, and may be empty.
	Name string
	// OnKafka says that the entries of duplicates and invalid records are on the error topic.
	OnKafka bool
	Stats   func(context.Context) (engine.Stats, error)
	Now     func() time.Time
	// LedgerSlot is held while the ledger is read, and ErrorSlot while error entries are.
	LedgerSlot, ErrorSlot Slot
	// Describe gives the HTTP status and the message for a failure of the meter.
	Describe func(error) (status int, detail string)
}

// Console serves the pages of one meter.
type Console struct {
	meter   Meter
	rule    engine.Rule
	options Options
	// zone is the one in which the ledger's days start.
	zone *time.Location
	mux  *http.ServeMux
}

// New returns a handler for [Path] and the paths below it, except [CSVPath].
func New(meter Meter, options Options) *Console {
	c := &Console{meter: meter, rule: meter.Rule(), options: options, zone: time.UTC, mux: http.NewServeMux()}
	if c.rule.Ledger != nil && c.rule.Ledger.Zone != nil {
		c.zone = c.rule.Ledger.Zone
	}
	c.mux.HandleFunc("GET "+Path, c.overview)
	c.mux.HandleFunc("GET "+ledgerPath, c.ledgerRows)
	c.mux.HandleFunc("GET "+errorsPath, c.errorOutput)
	c.mux.HandleFunc("GET "+eventPath, c.event)
	// This changes nothing either. A pasted record is too long for an address, and should not be in a proxy's log.
	c.mux.HandleFunc("POST "+eventPath, c.event)
	c.mux.Handle("GET "+Path+"/{$}", http.RedirectHandler(Path, http.StatusSeeOther))
	c.mux.Handle("GET "+SignInPath, http.RedirectHandler(Path, http.StatusSeeOther))
	c.mux.HandleFunc("/", noSuchPage)
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.mux.ServeHTTP(w, r) }

func noSuchPage(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		renderRefusal(w, &failure{Status: http.StatusMethodNotAllowed, Title: "The console is read-only", Detail: "Nothing can be changed from here."})
		return
	}
	renderRefusal(w, &failure{Status: http.StatusNotFound, Title: "There is no such page", Detail: "Check the address, or start from the overview."})
}

// inputError is a mistake in what the user typed, as whole sentences.
type inputError string

func (e inputError) Error() string { return string(e) }

// failure stands in for the part of a page that could not be made.
type failure struct {
	Status        int
	Title, Detail string
	// Cause is for the people who run the meter.
	Cause string
}

// failed returns nil if err is nil.
func (c *Console) failed(title string, err error) *failure {
	if err == nil {
		return nil
	}
	if mistake, ok := errors.AsType[inputError](err); ok {
		return &failure{Status: http.StatusBadRequest, Title: title, Detail: string(mistake)}
	}
	status, cause := c.options.Describe(err)
	if status < http.StatusInternalServerError {
		return &failure{Status: status, Title: title, Detail: sentence(shorten(cause, maxMessageBytes))}
	}
	return &failure{status, title, "Reload the page in a moment. If this goes on, pass the cause to the people who run the meter.", shorten(cause, maxMessageBytes)}
}

// statusOf returns that of a page's first failure.
func statusOf(failures ...*failure) int {
	for _, f := range failures {
		if f != nil {
			return f.Status
		}
	}
	return http.StatusOK
}

// Refuse responds with a page about an error from outside the console, such as a wrong token.
func (c *Console) Refuse(w http.ResponseWriter, err error) {
	f := c.failed("That did not work", err)
	switch f.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="dedup console", charset="UTF-8"`)
		f.Title, f.Detail = "Sign in to see this meter", "Enter a read token or an admin token as the password. The user name can be anything."
	case http.StatusForbidden:
		f.Title, f.Detail = "This token does not open the console", "It is a sender’s token. Ask the people who run the meter for a read token."
	}
	renderRefusal(w, f)
}

type refusalPage struct {
	Failure     *failure
	NeedsSignIn bool
}

func renderRefusal(w http.ResponseWriter, f *failure) {
	page := frame[refusalPage]{Title: f.Title, Page: refusalPage{f, f.Status == http.StatusUnauthorized || f.Status == http.StatusForbidden}}
	page.render(w, f.Status, "refusal.html")
}

//go:embed style.css
var style string

//go:embed templates
var templateFiles embed.FS

var functions = template.FuncMap{
	"style": func() template.CSS { return template.CSS(style) },
	"count": formatCount,
}

// executor is a set of templates. The tests put the standard library's beside the copy's.
type executor interface {
	ExecuteTemplate(w io.Writer, name string, data any) error
}

// The templates are parsed on first use, since most runs of the program serve no page.
var templates = sync.OnceValue(func() executor {
	return template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))
})

// The only image is the icon, without which a browser would ask for /favicon.ico.
var contentSecurityPolicy = sync.OnceValue(func() string {
	hash := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) +
		"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
})

// SetHeaders sets those that every response under [Path] must have.
func SetHeaders(h http.Header) {
	h.Set("Content-Security-Policy", contentSecurityPolicy())
	h.Set("Cache-Control", "no-store")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
}

// frame is a page and what surrounds it.
type frame[Page any] struct {
	Title, Meter string
	Menu         []choice
	Page         Page
}

func framed[Page any](c *Console, path string, page Page) frame[Page] {
	f := frame[Page]{Meter: c.options.Name, Page: page, Menu: []choice{
		{Label: "Overview", Value: Path},
		{Label: "Find an event", Value: eventPath},
		{Label: "Ledger", Value: ledgerPath},
		{Label: "Error output", Value: errorsPath},
	}}
	for i, item := range f.Menu {
		if item.Value == path {
			f.Title, f.Menu[i].IsCurrent = item.Label, true
		}
	}
	return f
}

// render sends the page whole or not at all. Every page is small, since it limits its rows and shortens users' text.
func (f frame[Page]) render(w http.ResponseWriter, status int, name string) {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, f); err != nil {
		http.Error(w, "the page cannot be rendered: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = page.WriteTo(w) // This fails only if the browser has gone.
}
