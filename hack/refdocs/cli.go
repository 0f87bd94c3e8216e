package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
)

// command is one section of cli.md.tmpl. Usage and Examples are plain text, and the other
// strings are Markdown.
type command struct {
	Name, Anchor, Summary string
	Usage, Examples       string
	// Description holds the blocks of the help before its first heading, and Details the rest.
	Description, Details []string
	Flags                []flagDoc
}

type flagDoc struct{ Name, Default, Description string }

var (
	heading  = regexp.MustCompile(`^([A-Z]\w*(?: \w+){0,4}):\n`)
	tableRow = regexp.MustCompile(`(?m)^  (\S+)  +(.*(?:\n   +.*)*)`)
	flagRow  = regexp.MustCompile(`^ +((?:-\w, )?--\S+(?: \S+)?)  +(.*?)(?: \(default "?(.*?)"?\))?$`)
)

// readCLIPage returns the program itself, followed by its subcommands, and then the plugin, whose subcommands are the same.
func readCLIPage(program, plugin string) ([]command, error) {
	commands := []command{{Name: "dedup"}}
	for i := 0; i < len(commands); i++ {
		args := strings.Fields(commands[i].Name)[1:]
		subcommands, err := commands[i].readHelp(program, args...)
		if err != nil {
			return nil, err
		}
		commands = append(commands, subcommands...)
	}
	const name = "kubectl dedup"
	last := command{Name: name, Anchor: anchor(name), Summary: "Run the commands that use a meter on one in a cluster"}
	_, err := last.readHelp(plugin)
	return append(commands, last), err
}

// readHelp is parseHelp for what a program prints.
func (c *command) readHelp(program string, args ...string) (subcommands []command, _ error) {
	help, err := exec.CommandContext(context.Background(), program, append(args, "--help")...).Output() //nolint:gosec // The caller chooses the program.
	if err == nil {
		subcommands, err = c.parseHelp(string(help))
	}
	if err != nil {
		return nil, fmt.Errorf("%s --help: %w", c.Name, err)
	}
	return subcommands, nil
}

// parseHelp fills in c, and returns the subcommands that its help lists.
func (c *command) parseHelp(help string) (subcommands []command, err error) {
	for block := range strings.SplitSeq(strings.TrimRight(help, "\n"), "\n\n") {
		var title string
		if match := heading.FindStringSubmatch(block); match != nil {
			title, block = match[1], strings.TrimPrefix(block, match[0])
		}
		switch {
		case title == "Usage":
			c.Usage = unindent(block)
		case title == "Examples":
			c.Examples = unindent(block)
		case title == "Flags":
			c.Flags, err = parseFlags(block)
		case title == "Available Commands":
			subcommands = c.parseSubcommands(block)
		case strings.HasPrefix(block, `Use "`+c.Name+` [command] --help"`):
		case title == "" && c.Details == nil:
			c.Description, err = appendBlock(c.Description, block)
		case title == "":
			c.Details, err = appendBlock(c.Details, block)
		default:
			c.Details, err = appendBlock(append(c.Details, "### "+title), block)
		}
		if err != nil {
			return nil, err
		}
	}
	return subcommands, nil
}

func (c *command) parseSubcommands(block string) (subcommands []command) {
	for _, row := range tableRow.FindAllStringSubmatch(block, -1) {
		// Cobra adds these two, and their help is the same in every program.
		if row[1] != "help" && row[1] != "completion" {
			name := c.Name + " " + row[1]
			subcommands = append(subcommands, command{Name: name, Anchor: anchor(name), Summary: prose(row[2])})
		}
	}
	return subcommands
}

func parseFlags(block string) (flags []flagDoc, err error) {
	for line := range strings.SplitSeq(block, "\n") {
		row := flagRow.FindStringSubmatch(line)
		if row == nil {
			return nil, fmt.Errorf("cannot read the flag in %q", line)
		}
		if row[1] == "-h, --help" {
			continue
		}
		// The last word of the first column names the flag's value, if it takes one.
		f := flagDoc{Name: code(row[1]), Description: capitalize(prose(row[2], row[1][strings.LastIndex(row[1], " ")+1:]))}
		if row[3] != "" {
			f.Default = code(row[3])
		}
		flags = append(flags, f)
	}
	return flags, nil
}

// appendBlock converts a paragraph, list or table to Markdown.
func appendBlock(blocks []string, block string) ([]string, error) {
	var lines []string
	switch {
	case !strings.HasPrefix(block, " "):
		lines = []string{prose(block)}
	case strings.HasPrefix(block, "  - "):
		for item := range strings.SplitSeq(strings.TrimPrefix(block, "  - "), "\n  - ") {
			lines = append(lines, "- "+prose(item))
		}
	case strings.TrimSpace(tableRow.ReplaceAllString(block, "")) == "":
		rows, header := tableRow.FindAllStringSubmatch(block, -1), "| Name | Meaning |"
		if strings.Trim(rows[0][1], "0123456789") == "" {
			header = "| Code | Meaning |"
		}
		lines = []string{header, "| --- | --- |"}
		for _, row := range rows {
			lines = append(lines, "| "+code(row[1])+" | "+prose(row[2])+" |")
		}
	default:
		return nil, fmt.Errorf("this indented text is neither a list nor a table:\n%s", block)
	}
	return append(blocks, strings.Join(lines, "\n")), nil
}

func unindent(block string) string {
	return strings.TrimPrefix(strings.ReplaceAll(block, "\n  ", "\n"), "  ")
}
