#include "tracer/symbols/demangle.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace mprofiler::tracer {
namespace {

constexpr int kOptions = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP;
constexpr std::string_view kEllipsis = "...";

struct PrintedName {
  std::string text;
  bool is_cut = false;
};

// Runs one of libiberty's printers. They cannot be told to stop, but keep their state on the stack, so an exception
// may leave them.
std::optional<PrintedName> print_name(const auto& printer) {
  struct TooLong {};
  const demangle_callbackref append = [](const char* piece, size_t size, void* opaque) {
    std::string& text = *static_cast<std::string*>(opaque);
    text.append(piece, size);
    if (text.size() > kLongestFunctionName) throw TooLong{};
  };
  std::string text;
  try {
    if (printer(append, &text) == 0) return std::nullopt;
  } catch (const TooLong&) {
    text.resize(kLongestFunctionName - kEllipsis.size());
    return PrintedName{text.append(kEllipsis), true};
  }
  return PrintedName{std::move(text)};
}

// A parsed C++ symbol. A type that occurs twice is one node, so a few nodes can stand for a huge tree.
class SymbolTree {
 public:
  // `symbol` must outlive it.
  explicit SymbolTree(const std::string& symbol) {
    // libiberty's own limit, which it does not apply on this path. It keeps the recursion within the stack.
    if (symbol.size() > DEMANGLE_RECURSION_LIMIT / 2) return;
    void* nodes = nullptr;
    root_ = cplus_demangle_v3_components(symbol.c_str(), kOptions, &nodes);
    nodes_.reset(nodes);
  }

  bool is_valid() const { return root_ != nullptr; }

  // The printer searches parts of the tree without printing anything, so a limit on its output does not limit its time.
  bool is_too_large() {
    return !walk([](demangle_component&) {});
  }

  // False if the tree is still too large.
  bool drop_arguments() {
    cplus_demangle_fill_name(&ellipsis_, kEllipsis.data(), kEllipsis.size());
    return walk([this](demangle_component& node) {
      if (node.type == DEMANGLE_COMPONENT_FUNCTION_TYPE) node.u.s_binary.left = nullptr;  // the return type
      if (node.type == DEMANGLE_COMPONENT_FUNCTION_TYPE || node.type == DEMANGLE_COMPONENT_TEMPLATE) {
        node.u.s_binary.right = &ellipsis_;
      }
    });
  }

  // Printing leaves marks in the nodes, so it works only once.
  std::optional<PrintedName> print() {
    return print_name([this](demangle_callbackref append, void* text) {
      return cplus_demangle_print_callback(kOptions, root_, append, text);
    });
  }

 private:
  static bool has_children(demangle_component_type type) {
    switch (type) {
      case DEMANGLE_COMPONENT_CONVERSION:
      case DEMANGLE_COMPONENT_DECLTYPE:
      case DEMANGLE_COMPONENT_INITIALIZER_LIST:
      case DEMANGLE_COMPONENT_NOEXCEPT:
      case DEMANGLE_COMPONENT_PACK_EXPANSION:
      case DEMANGLE_COMPONENT_REFERENCE_THIS:
      case DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS:
      case DEMANGLE_COMPONENT_TAGGED_NAME:
      case DEMANGLE_COMPONENT_VECTOR_TYPE:
        return true;
      default:
        // This function accepts exactly the other types that have two pointers.
        demangle_component unused;
        return cplus_demangle_fill_component(&unused, type, nullptr, nullptr) != 0;
    }
  }

  // Visits each node, before its children, as often as it would be printed. False if it gave up.
  bool walk(const auto& visit) {
    // A name within the limit has fewer nodes, unless its return type, which is not printed, is far longer.
    constexpr size_t kMostVisits = 4 * kLongestFunctionName;
    std::vector<demangle_component*> pending = {root_};
    for (size_t visits = 0; !pending.empty() && visits < kMostVisits; ++visits) {
      demangle_component& node = *pending.back();
      pending.pop_back();
      visit(node);
      if (!has_children(node.type)) continue;
      for (demangle_component* child : {node.u.s_binary.left, node.u.s_binary.right}) {
        if (child != nullptr) pending.push_back(child);
      }
    }
    return pending.empty();
  }

  std::unique_ptr<void, void (*)(void*)> nodes_{nullptr, std::free};
  demangle_component* root_ = nullptr;
  demangle_component ellipsis_{};
};

std::optional<PrintedName> demangle_cxx(const std::string& symbol) {
  SymbolTree whole(symbol);
  if (!whole.is_valid()) return std::nullopt;
  if (!whole.is_too_large()) {
    auto name = whole.print();
    if (!name || !name->is_cut) return name;
  }
  SymbolTree outline(symbol);
  return outline.drop_arguments() ? outline.print() : std::nullopt;
}

std::optional<PrintedName> print_rust(const std::string& symbol) {
  return print_name([&](demangle_callbackref append, void* text) {
    return rust_demangle_callback(symbol.c_str(), kOptions, append, text);
  });
}

// In v0, "FG" or "DG" and a number in base 62 declare that many lifetimes. libiberty counts up to that number even
// where it prints nothing. No compiler needs three digits, but the same letters can occur in a name or a hash. So the
// symbol is first tried with another letter for the G, which is valid only there.
std::optional<PrintedName> demangle_rust(const std::string& symbol) {
  std::string trial = symbol;
  for (size_t at = 1; at + 3 < trial.size(); ++at) {
    const bool is_binder = trial[at] == 'G' && (trial[at - 1] == 'F' || trial[at - 1] == 'D');
    if (is_binder && std::string_view(trial).substr(at + 1, 3).find('_') == std::string_view::npos) trial[at] = 'H';
  }
  if (trial != symbol && !print_rust(trial)) return std::nullopt;
  return print_rust(symbol);
}

}  // namespace

std::string demangle(std::string_view symbol) {
  for (const char* suffix : {"@", ".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.", ".llvm.", ".localalias"}) {
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  }
  std::string mangled(symbol);
  // Rust's older symbols are also valid in C++, so Rust goes first.
  std::optional<PrintedName> name;
  if (mangled.starts_with("_Z") || mangled.starts_with("_R")) name = demangle_rust(mangled);
  if (!name && mangled.starts_with("_Z")) name = demangle_cxx(mangled);
  if (name) return name->text;
  if (mangled.size() <= kLongestFunctionName) return mangled;
  return mangled.substr(0, kLongestFunctionName - kEllipsis.size()).append(kEllipsis);
}

}  // namespace mprofiler::tracer
