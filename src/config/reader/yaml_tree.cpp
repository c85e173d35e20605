#include "yaml_tree.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include "typing_mistakes.hpp"
#include "wording.hpp"

namespace throttlegate::config {
namespace {

constexpr std::size_t max_depth = 32;
constexpr std::size_t max_values = 1'000'000;
constexpr std::size_t max_text_mib = 32;
constexpr std::size_t max_documents = 16;

std::string too_deep() { return concat("this is nested past the limit of ", max_depth, " levels; check the brackets"); }

struct Extent {
  std::size_t values = 0;
  std::size_t bytes = 0;
};

/// Turns the parser's events into nodes. It throws a Mistake where reading cannot go on.
class Builder final : public YAML::EventHandler {
 public:
  Builder(std::size_t file, std::deque<Node>& nodes, Report& report) : file_(file), nodes_(nodes), report_(report) {}

  [[nodiscard]] const Node* root() const { return root_ != nullptr ? root_ : &nodes_.front(); }
  [[nodiscard]] const std::vector<Mistake>& mistakes() const { return mistakes_; }

  [[nodiscard]] Position at(const YAML::Mark& mark) const {
    return {file_, static_cast<std::size_t>(std::max(mark.line, 0)) + 1,
            static_cast<std::size_t>(std::max(mark.column, 0)) + 1};
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp finds endless empty documents in a stray comma.
    if (++documents_ > max_documents) throw YAML::ParserException(mark, "stray punctuation");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Extent before = total_;
    Node& node = make(Node::Kind::empty, mark, "");
    // The parser's mark is that of whatever comes next.
    if (!open_.empty() && open_.back().awaits_value()) node.position = open_.back().children.back()->position;
    finish(node, anchor, before);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Mistake{at(mark), "this alias is inside its own anchor; write the value out"};
    grow(found->second.extent, mark);
    attach(*found->second.node);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const Extent before = total_;
    Node& node = make(Node::Kind::scalar, mark, tag);
    node.text = text;
    node.is_plain = tag == "?";
    grow({0, text.size()}, mark);
    if (auto message = find_wrong_character(text, node.is_plain)) mistakes_.push_back({node.position, *message});
    finish(node, anchor, before);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(Node::Kind::list, mark, tag, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(Node::Kind::mapping, mark, tag, anchor, style);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node* node;
    YAML::anchor_t anchor;
    Extent before;
    std::vector<const Node*> children;

    [[nodiscard]] bool awaits_value() const { return node->kind == Node::Kind::mapping && children.size() % 2 == 1; }
  };

  struct Anchor {
    const Node* node;
    Extent extent;
  };

  void grow(Extent extent, const YAML::Mark& mark) {
    total_.values += extent.values;
    total_.bytes += extent.bytes;
    if (total_.values > max_values || total_.bytes > max_text_mib << 20) {
      throw Mistake{at(mark), concat("with its aliases expanded, the file is over the limit of ", max_values,
                                     " values or ", max_text_mib, " MiB of text; repeat less")};
    }
  }

  Node& make(Node::Kind kind, const YAML::Mark& mark, const std::string& tag) {
    grow({1, 0}, mark);
    if (tag.size() > 1 && tag.front() == '!') {
      mistakes_.push_back({at(mark), concat("YAML reads ", quote(tag), " as a tag, and none is supported; ",
                                            "put the value in quotes, or write \"${NAME}\" for a variable")});
    }
    return nodes_.emplace_back(Node{.kind = kind, .position = at(mark)});
  }

  void open(Node::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
            YAML::EmitterStyle::value style) {
    if (open_.size() == max_depth) throw Mistake{at(mark), too_deep()};
    const Extent before = total_;
    Node& node = make(kind, mark, tag);
    node.is_flow = style == YAML::EmitterStyle::Flow;
    open_.push_back({&node, anchor, before, {}});
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (closed.node->kind == Node::Kind::list) {
      closed.node->items = std::move(closed.children);
    } else {
      pair_up(*closed.node, closed.children);
    }
    finish(*closed.node, closed.anchor, closed.before);
  }

  void pair_up(Node& mapping, const std::vector<const Node*>& children) {
    std::unordered_map<std::string_view, const Node*> keys;
    std::vector<const Node*> merged;
    for (std::size_t i = 0; i + 1 < children.size(); i += 2) {
      const Node* key = children[i];
      const Node* value = children[i + 1];
      if (key->kind != Node::Kind::scalar) {
        const YAML::Mark mark = mark_of(key->position);
        throw YAML::ParserException(mark, "a key that is not text");
      }
      if (const auto [first, is_new] = keys.emplace(key->text, key); !is_new) {
        report_.error(key->position, concat("duplicate key ", quote(key->text), ", first on line ",
                                            first->second->position.line, "; merge the two, or rename or remove one"));
      } else if (key->is_plain && key->text == "<<") {
        merged = value->kind == Node::Kind::list ? value->items : std::vector{value};
      } else {
        mapping.entries.push_back({key, value});
      }
    }
    for (const Node* source : merged) {
      if (source->kind != Node::Kind::mapping) {
        report_.error(keys.at("<<")->position, "<< merges only mappings; write <<: *name, where &name marks a mapping");
      }
      for (const Node::Entry& entry : source->entries) {
        if (keys.emplace(entry.key->text, entry.key).second) mapping.entries.push_back(entry);
      }
    }
  }

  static YAML::Mark mark_of(Position position) {
    YAML::Mark mark;
    mark.line = static_cast<int>(position.line) - 1;
    mark.column = static_cast<int>(position.column) - 1;
    return mark;
  }

  void finish(const Node& node, YAML::anchor_t anchor, Extent before) {
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = {&node, {total_.values - before.values, total_.bytes - before.bytes}};
    }
    attach(node);
  }

  void attach(const Node& node) {
    if (!open_.empty()) {
      open_.back().children.push_back(&node);
    } else if (node.kind != Node::Kind::empty) {
      if (root_ != nullptr) {
        throw Mistake{node.position, "a second YAML document starts here; remove the --- above, or indent to match"};
      }
      root_ = &node;
    }
  }

  std::size_t file_;
  std::deque<Node>& nodes_;
  Report& report_;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Anchor> anchors_;
  std::vector<Mistake> mistakes_;
  Extent total_;
  std::size_t documents_ = 0;
  const Node* root_ = nullptr;
};

}  // namespace

Tree::Tree(const TextFile& file, Report& report) {
  nodes_.push_back({.position = {.file = file.index}});  // The root of a file that has no document.
  // yaml-cpp holds all that lies between two brackets, at some 200 bytes a token, before the builder sees any of it.
  if (const auto excess = find_bracket_excess(file, {max_depth, max_values})) {
    const std::string too_many = concat("the file is over the limit of ", max_values, " values; list fewer");
    report.error(excess->position, excess->is_depth ? too_deep() : too_many);
    return;
  }
  Builder builder(file.index, nodes_, report);
  std::vector<Mistake> mistakes;
  try {
    // Without the end marker, yaml-cpp lets an unclosed quote swallow the rest of the file.
    std::istringstream stream(file.text + (file.text.ends_with('\n') ? "...\n" : "\n...\n"));
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
    mistakes = builder.mistakes();
  } catch (const Mistake& mistake) {
    mistakes = explain_syntax_error(file.text, mistake);
  } catch (const YAML::Exception& error) {
    const std::string message = concat("this is not valid YAML (", error.msg, "); check the indentation and colons ",
                                       "here and on the line above, and put text with punctuation in quotes");
    mistakes = explain_syntax_error(file.text, {builder.at(error.mark), message});
  }
  for (const Mistake& mistake : mistakes) report.error(mistake.position, mistake.message);
  if (mistakes.empty()) root_ = builder.root();
}

}  // namespace throttlegate::config
