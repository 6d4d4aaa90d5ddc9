#include "commands.h"
#include "memory_watch.h"

int main(int argc, char** argv) {
  using namespace cowl::cli;
  ChooseAllocator();
  // `cowl --help` lists them in this order.
  Commands commands;
  AddWriteCommands(commands);
  AddIngestCommand(commands);
  AddReadCommands(commands);
  AddSqlCommand(commands);
  AddInspectCommands(commands);
  AddMaintainCommands(commands);
  AddConfigCommand(commands);
  AddHistoryCommands(commands);
  AddIndexCommand(commands);
  AddSyncCommand(commands);
  AddCompletionsCommand(commands);
  return RunCommandLine(commands, argc, argv);
}
